"""Queues output for each destination, and sends it."""
