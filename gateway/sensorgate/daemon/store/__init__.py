"""The state folder, and the SQLite file in it. All of the daemon's SQL is in this package."""
