"""Everything at once, on unruly input and with crashes. The rig checks each revision too."""

import random

import pytest

from operating_rig import Site, at_minute, wave

MINUTES = 150
CHANGE = 70
GRAVITY = ["measured", "held", "suspect", "replaced", "imputed", "missing"]
STREAM = {
    "window": 60,
    "max_gap": "8m",
    "fields": {
        "temperature": {"calibration": [{"offset": 1}, {"from": at_minute(CHANGE), "gain": 1.1}]},
        "valve": {"kind": "state"},
    },
    "derived": {
        "drive": {"formula": "temperature * valve"},
        "sum": {"formula": 'total(drive, per="1m")'},
    },
    "alarms": {
        "warm": {"field": "temperature", "above": 26, "clear": 25},
        "driven": {"field": "drive", "above": 50, "for": "3m"},
        "dead": {"silent": "6m"},
    },
}


def unruly(chance):
    """(arrival, minute, node, fields): spikes, error codes, gaps, late readings and repeats."""
    sent = []
    for node in "ab":
        silent_until = 0
        for minute, reading in enumerate(wave(MINUTES, 21, 4, chance.randrange(100))):
            if chance.random() < 0.02:
                silent_until = minute + chance.randrange(14)
            reading = chance.choices([reading, reading + 15, -127, 85], [90, 4, 3, 3])[0]
            fields = {"temperature": reading}
            if minute == 0 or chance.random() < 0.3:
                fields["valve"] = chance.randrange(4)
            late = minute < silent_until
            if not late or chance.random() < 0.5:
                sent.append((silent_until + 2.5 if late else minute, minute, node, fields))
            if chance.random() < 0.03:
                sent.append((minute + 5.5, minute, node, fields))
    return sorted(sent, key=lambda each: each[:2])


@pytest.mark.parametrize("seed", range(4))
def test_values_and_alarms_stay_consistent(seed):
    chance = random.Random(seed)
    site = Site(durable=True, timestamps="device", **STREAM)
    for arrival, minute, node, fields in unruly(chance):
        site.send(arrival * 60, node, time=at_minute(minute), **fields)
        luck = chance.random()
        if luck < 0.03:
            site.restart()
        elif luck < 0.05:
            start = arrival + chance.randrange(-20, 10)
            kind = chance.choice(["bad", "good", "replaced"])
            site.annotate(kind, start, None if kind == "replaced" else start + 6, node=node)
        elif luck < 0.06 and site.annotations and site.annotations[-1].withdrawn is None:
            site.withdraw(len(site.annotations))
    site.until(MINUTES + 30)
    for node in "ab":
        check_values(site, node)
        for name in STREAM["alarms"]:
            own = [
                each
                for each in site.events("alarm")
                if (each["node"], each["name"]) == (node, name)
            ]
            states = [each["state"] for each in own]
            assert states == (["raised", "cleared"] * len(states))[: len(states)]
            assert len({each["since"] for each in own}) == (len(own) + 1) // 2
    assert all(each.get("value", 0) < 60 for each in site.events("alarm") if each["name"] == "warm")


def check_values(site, node):
    total = 0
    for time, body in site.final(node).items():
        minute = time // 60
        if not {"temperature", "valve"} <= body["fields"].keys():
            continue
        temperature, valve, drive, so_far = (
            site.cell(minute, name, node) for name in ("temperature", "valve", "drive", "sum")
        )
        if temperature["status"] in ("measured", "suspect"):
            raw = temperature["raw"]
            assert temperature["value"] == pytest.approx(raw + 1 if minute < CHANGE else raw * 1.1)
        if temperature["value"] is None or valve["value"] is None:
            assert drive["status"] == so_far["status"] == "missing"
            continue
        assert drive["status"] == max(temperature["status"], valve["status"], key=GRAVITY.index)
        assert drive["value"] == pytest.approx(temperature["value"] * valve["value"], abs=1e-3)
        total += drive["value"]
        assert so_far["value"] == pytest.approx(total)
