"""The centre: the daemon, with a `collector` in the worker where a gateway has its engine.

`topics` says what it subscribes to and whose a message is. `fleet` lists the gateways.
"""
