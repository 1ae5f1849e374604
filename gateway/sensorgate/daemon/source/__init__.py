"""Takes messages from the source broker, and keeps them until the worker has."""
