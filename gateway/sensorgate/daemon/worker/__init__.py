"""The process that runs the engine (`main`), and the gateway's side of it (the rest)."""
