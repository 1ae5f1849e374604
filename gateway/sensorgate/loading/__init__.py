"""Turns a file into a checked configuration. It imports plugins, to check their options."""
