"""The state folder, and the SQLite file in it."""
