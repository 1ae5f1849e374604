"""Tools for the people who write and install plugins."""
