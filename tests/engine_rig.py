"""Drives the engine as the daemon does, with a store in memory and a consumer that checks the
contract.
"""

import json

import yaml

from sensorgate.contracts.batches import Batcher
from sensorgate.contracts.times import parse_time
from sensorgate.engine import Engine
from sensorgate.homeassistant.stage import stages
from sensorgate.loading.configuration import parse_config

T0 = 1_772_582_400  # 2026-03-04T00:00:00Z


def strict_json(payload):
    def refuse(word):
        raise AssertionError(f"{word} in {payload!r}")

    return json.loads(payload, parse_constant=refuse) if payload else None


class Rig:
    """One stream, `lab`, on `sensors/{node}` every 10 s.

    It has the defaults unless `stream` says otherwise, but a node counts from its first reading.
    Times are seconds after T0. `top` holds settings outside the stream. With `durable`, `restart()`
    acts as a crash.
    """

    def __init__(
        self,
        top=None,
        durable=False,
        watch=None,
        memory=float("inf"),
        history=False,
        stages=(),
        **stream,
    ):
        self.history = history
        self.stages = stages
        self.order = None
        """The order in which the store gives its records."""
        self.top = top or {}
        self.watch = watch
        self.memory = memory
        self.stream = {"topics": ["sensors/{node}"], "period": "10s", "settle": 1, **stream}
        self.store = {} if durable else None
        self.messages = []
        self.notices = []
        self.versions = {}
        self.now = 0
        self.starts = 0
        self._start()
        if durable:
            self.engine.source("live", T0)

    def _start(self, benched=None):
        self.config = parse_config(
            yaml.safe_dump({"streams": {"lab": self.stream}, **self.top}, sort_keys=False)
        )
        records = (
            None
            if self.store is None
            else [self.store[key] for key in sorted(self.store, key=self.order)]
        )
        self.starts += 1
        self.engine = Engine(
            self.config,
            f"start {self.starts}",
            records,
            self.watch,
            benched,
            self.memory,
            now=T0 + self.now,
            history=self.history,
            stages=[*stages(self.config), *self.stages],
        )

    def stop(self):
        """Store everything, as a clean stop does."""
        self.collect()._commit(self.engine.checkpoint(final=True))

    def restart(self, source="live", benched=None, **stream):
        self.collect()
        self.stream |= stream
        self._start(benched)
        self.engine.source(source, T0 + self.now)

    def send(self, at, node="a", retain=False, **fields):
        self.publish(at, f"sensors/{node}", json.dumps(fields), retain)

    def publish(self, at, topic, payload, retain=False):
        self.now = at
        self.engine.receive(
            topic, payload.encode() if isinstance(payload, str) else payload, T0 + at, retain
        )

    def series(self, values, start=0, node="a", field="x"):
        """One reading a period; None is a lost one."""
        period = self.config.streams["lab"].period
        for index, value in enumerate(values):
            if value is not None:
                self.send(start + index * period, node, **{field: value})
        return self

    def advance(self, to):
        self.now = to
        self.engine.advance(T0 + to)
        return self.collect()

    def finish(self):
        self.engine.finish()
        return self.collect()

    def collect(self):
        drained = self.engine.drain()
        if self.config.upstream.batch:
            drained = Batcher(self.config.prefix, self.config.upstream.max_packet).batch(drained)
        for message in drained:
            body = (
                strict_json(message.payload) if message.kind != "homeassistant" else message.payload
            )
            self.messages.append((message.kind, message.topic, body))
            for each in (
                body
                if message.kind == "batch"
                else [body]
                if message.kind in ("clean", "revised")
                else []
            ):
                self._consume(each)
        self.notices += self.engine.notices()
        if self.store is not None:
            self._commit(self.engine.checkpoint())
        return self

    def _consume(self, body):
        versions = self.versions.setdefault((body["node"], self.time(body), body["epoch"]), [])
        if versions:
            last = versions[-1]
            assert body["revision"] == last["revision"] + 1
            assert {**body, "revision": 0} != {**last, "revision": 0}, "resent though unchanged"
            assert body["fields"].keys() >= last["fields"].keys()
            assert body["quality"].keys() >= last["quality"].keys()
        versions.append(body)

    def _commit(self, checkpoint):
        for drop in checkpoint.drops:
            for stream, part, number in list(self.store):
                if stream == drop.stream and (
                    not drop.part or (part == drop.part and drop.first <= number <= drop.last)
                ):
                    del self.store[stream, part, number]
        self.store |= {
            (record.stream, record.part, record.number): record for record in checkpoint.records
        }

    @staticmethod
    def time(body):
        return round(parse_time(body["time"]) - T0, 6)

    def of(self, kind, node=None):
        """The payloads of one kind, in order."""
        bodies = [body for each, _, body in self.collect().messages if each == kind]
        return [body for body in bodies if node is None or (body and body.get("node") == node)]

    def live(self, node="a"):
        """Time to first message."""
        return {self.time(body): body for body in self.of("clean", node)}

    def final(self, node="a"):
        """Time to latest revision."""
        latest = {
            key[1]: versions[-1]
            for key, versions in self.collect().versions.items()
            if key[0] == node
        }
        return dict(sorted(latest.items()))


def values(view, field="x"):
    return [body["fields"].get(field) for body in view.values()]


def statuses(view, field="x"):
    return [body["quality"].get(field, {"status": "measured"})["status"] for body in view.values()]
