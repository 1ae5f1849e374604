"""Hosts the sinks. Each has a queue in the outbox and a process of its own.

`hosting` keeps a `feeder` for each configured sink. A feeder starts the sink's `process`, whose
side is `main`, and hands it one batch at a time. `triage` chooses the batches, and decides what
follows a failure.
"""
