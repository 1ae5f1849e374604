"""The list of a centre's gateways, and who has gone silent.

The collector passes on what it learns as latest values, named `<gateway>/<fact>`. So they are
stored with the input that told of them, and the list outlives a restart.
"""

import contextlib
import time
from collections.abc import Mapping

import msgspec
from msgspec import Struct, field

from sensorgate.contracts.delivery_report import FleetReport
from sensorgate.contracts.errors import printable
from sensorgate.contracts.fleet import MOST_PROBLEMS, PROBLEM_LENGTH, SelfReport
from sensorgate.daemon.collect.topics import is_listed

SILENT_AFTER = 2.5  # of a gateway's intervals between reports
REFUSAL_SHOWN = 86400  # seconds
NAMED = 3  # gateways in one problem; the rest are counted
MOST_GATEWAYS = 10_000


class Status(Struct):
    state: str
    problems: list[str] = field(default_factory=list)


class Refusal(Struct):
    time: float
    reason: str


class _Facts(Struct):
    status: Status | None = None
    report: SelfReport | None = None
    heard: float | None = None
    refused: Refusal | None = None


FACTS = {"status": Status, "report": SelfReport, "heard": float, "refused": Refusal}


class Fleet:
    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._listed: tuple[str, ...] = ()
        self._known: dict[str, _Facts] = {}
        self._shown: dict[str, _Facts] = {}
        self.update(stored)

    def configure(self, gateways: tuple[str, ...]) -> None:
        self._listed = gateways
        self._shown = {
            name: facts for name, facts in self._known.items() if is_listed(name, gateways)
        }

    def update(self, latest: Mapping[str, bytes]) -> None:
        count = len(self._known)
        for topic, payload in latest.items():
            name, _, fact = topic.rpartition("/")
            if name in self._known or len(self._known) < MOST_GATEWAYS:
                value: object = None
                with contextlib.suppress(ValueError, RecursionError):  # cleared, or not ours
                    value = msgspec.json.decode(payload, type=FACTS[fact])
                setattr(self._known.setdefault(name, _Facts()), fact, value)
        if len(self._known) != count:
            self.configure(self._listed)

    def reports(self) -> list[FleetReport]:
        now = time.time()
        return [
            _report(name, facts, now)
            for name, facts in sorted(self._shown.items())
            if facts != _Facts()
        ]

    def problems(self) -> list[str]:
        members = self.reports()
        troubles = {
            "offline": [each.name for each in members if each.state == "offline"],
            "silent": [each.name for each in members if each.state == "silent"],
            "with problems": [each.name for each in members if each.problems],
        }
        return [f"gateways {what}: {_some(names)}" for what, names in troubles.items() if names]


def _report(name: str, facts: _Facts, now: float) -> FleetReport:
    member = FleetReport(printable(name), "online", facts.heard)
    problems = facts.status.problems if facts.status else []
    if report := facts.report:
        # A report that the broker had retained is as old as it says.
        member.heard = facts.heard or min(now, report.time)
        member.version = _tame(report.version)
        member.settings = _tame(report.settings)
        member.backlog = report.backlog
        problems = problems + report.problems
        if now - member.heard > SILENT_AFTER * report.every:
            member.state = "silent"
    if facts.status and facts.status.state == "offline":
        member.state = "offline"
    if facts.refused and now - facts.refused.time < REFUSAL_SHOWN:
        problems = [f"the centre refused a message: {facts.refused.reason}", *problems]
    member.problems = list(dict.fromkeys(map(_tame, problems[: 2 * MOST_PROBLEMS])))
    return member


def _tame(text: str) -> str:
    return printable(text[:PROBLEM_LENGTH])


def _some(names: list[str]) -> str:
    more = len(names) - NAMED
    return ", ".join(names[:NAMED]) + (f" and {more} more" if more > 0 else "")
