"""Applies what the operator knows: see `contracts.annotations`."""
