"""What the tests of calibration, derived fields, alarms and annotations share."""

import math

from msgspec.structs import replace

from engine_rig import T0, Rig
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.times import format_time, parse_time

MINUTE = 60


class Site(Rig):
    """A stream with a period of one minute. Times are in minutes, where a name says so."""

    def __init__(self, **stream):
        self.annotations = []
        super().__init__(**{"period": "1m", **stream})

    def play(self, rows, start=0, node="a"):
        """One message a minute, from a mapping or a temperature. None is a lost one."""
        for minute, row in enumerate(rows, start):
            if row is not None:
                fields = row if isinstance(row, dict) else {"temperature": row}
                self.send(minute * MINUTE, node, **fields)
        return self

    def until(self, minute):
        return self.advance(minute * MINUTE)

    def cell(self, minute, field="temperature", node="a"):
        """Its final value and quality, in one mapping."""
        body = self.final(node)[minute * MINUTE]
        return {"value": body["fields"][field], "status": "measured"} | body["quality"].get(
            field, {}
        )

    def column(self, key, minutes, field="temperature", node="a"):
        return [self.cell(minute, field, node).get(key) for minute in minutes]

    def events(self, kind):
        return [event for event in self.of("event") if event["type"] == kind]

    def alarms(self):
        """The state and the minute of each alarm's event."""
        return [(event["state"], minute_of(event["time"])) for event in self.events("alarm")]

    def annotate(self, kind, start, end=None, **more):
        annotation = Annotation(
            id=len(self.annotations) + 1,
            kind=kind,
            stream="lab",
            start=T0 + start * MINUTE,
            end=None if end is None else T0 + end * MINUTE,
            made=T0 + self.now,
            **more,
        )
        self.annotations.append(annotation)
        self.engine.annotate(self.annotations)
        return self

    def withdraw(self, number):
        self.annotations[number - 1] = replace(
            self.annotations[number - 1], withdrawn=T0 + self.now
        )
        self.engine.annotate(self.annotations)
        return self

    def restart(self, *arguments, **stream):
        super().restart(*arguments, **stream)
        self.engine.annotate(self.annotations)
        return self

    def warnings(self):
        notices = self.collect().notices
        return [
            f"{each.event}: {each.details.get('cause')}" for each in notices if each.level != "info"
        ]


def at_minute(minute):
    return format_time(T0 + minute * MINUTE)


def minute_of(time):
    return round((parse_time(time) - T0) / MINUTE, 3)


def wave(count, level=20.0, swing=1.0, start=0):
    """A smooth series, with enough grain not to look stuck."""
    return [
        round(level + swing * math.sin(step / 25) + 0.02 * math.sin(step * 2.4), 2)
        for step in range(start, start + count)
    ]
