"""The process that runs the engine. The gateway imports only `protocol` and `beacon`."""
