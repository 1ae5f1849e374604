"""The gateway's side of the worker: starting it, watching it, and acting when it dies."""
