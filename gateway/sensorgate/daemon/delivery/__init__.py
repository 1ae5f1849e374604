"""Queues output for each destination, and sends it.

In the worker, `sorting` follows the `routes` and compresses the output into `parcels`. The gateway
stores those in the `outbox`, in the transaction that consumes their input. Each destination, a
broker or a sink, has queues of its own there, so that a dead one holds up no other.

For a broker, `dispatch` decides what is sent when, and what follows a failure; `uplink` does it
over MQTT. `packing` turns gathered output into packs first. Sinks are fed by `daemon.sinks`. A
message leaves the outbox only when its destination has it, or when `capacity` must make room.
"""
