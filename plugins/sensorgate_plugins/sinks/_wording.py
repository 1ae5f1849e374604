"""Events in words, for people."""

from collections import Counter

from sensorgate import api

_MOST_LINES = 15  # what a phone shows, and what chat services take in one message
_LONGEST_LINE = 200  # characters
_SEVERITIES = {"raised": "failure", "faulty": "warning", "offline": "warning"}
_GRAVEST_FIRST = ("failure", "warning", "info")


def severity(events: list[api.Event]) -> str:
    """The gravest, as one of Apprise's types."""
    found = (_SEVERITIES.get(event.state or "", "info") for event in events)
    return min(found, key=_GRAVEST_FIRST.index)


def title(events: list[api.Event]) -> str:
    if len(events) == 1:
        return _one_line(_headline(events[0])[:_LONGEST_LINE])
    counts = Counter(event.state or event.type for event in events)
    tally = ", ".join(f"{count} {state}" for state, count in counts.most_common())
    return _one_line(f"{len(events)} events: {tally}")


def body(events: list[api.Event]) -> str:
    """A line for each alarm or node, with its latest state. The gravest come first."""
    subjects: dict[object, list[api.Event]] = {}
    for event in events:
        lasting = event.type in ("alarm", "health")
        about = (event.type, event.name if event.type == "alarm" else None)
        subject = (event.gateway, event.stream, event.node, about) if lasting else event.digest
        subjects.setdefault(subject, []).append(event)
    stories = sorted(subjects.values(), key=_urgency)
    lines = [_line(story) for story in stories[:_MOST_LINES]]
    if len(stories) > _MOST_LINES:
        lines.append(f"and {len(stories) - _MOST_LINES} more")
    return "\n".join(lines)


def _urgency(story: list[api.Event]) -> tuple[int, int]:
    """By what is still so, and then by what has been."""
    return _GRAVEST_FIRST.index(severity(story[-1:])), _GRAVEST_FIRST.index(severity(story))


def _line(story: list[api.Event]) -> str:
    event = story[-1]
    text = str(event.details.get("message") or _headline(event))[:_LONGEST_LINE]
    remarks = [event.gateway, f"{event.time.astimezone():%Y-%m-%d %H:%M %Z}"]
    if len(story) > 1:
        remarks.append(f"{len(story)} changes")
    if event.details.get("late"):
        remarks.append("found late")
    return _one_line(f"{text} ({', '.join(remarks)})")


def _headline(event: api.Event) -> str:
    where = "/".join(filter(None, (event.stream, event.node)))
    if event.type == "health":
        return f"{where} is {event.state}"
    return f"{where}: {' '.join(filter(None, (event.type, event.name, event.state)))}"


def _one_line(text: str) -> str:
    """Names come from sensors, and must not forge a line or a header."""
    return "".join(char if char.isprintable() else " " for char in text)
