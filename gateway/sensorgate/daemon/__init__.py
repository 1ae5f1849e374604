"""`sensorgate run`: the connections, the store and the supervised worker around the engine.

The gateway process runs everything here but `worker/`, and imports neither numpy nor a plugin.

    source/  ->  pipeline  ->  supervisor/  ->  worker/ (a process of its own, with the engine)
                    |
                  writer  ->  store/  ->  delivery/ and history/, the gateway's parts

`gateway` joins these over one open store, `service` is the process around it, and `admin/` is
what the operator talks to.
"""
