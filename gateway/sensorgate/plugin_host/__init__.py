"""Finds, creates and guards plugins."""
