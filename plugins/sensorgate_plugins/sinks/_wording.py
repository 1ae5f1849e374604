"""Events in words, for people."""

from collections import Counter

from sensorgate import api

_MOST_LINES = 15  # what a phone shows, and what chat services take in one message
_LONGEST_LINE = 200  # characters
_SEVERITIES = {"raised": "failure", "faulty": "warning", "offline": "warning"}
_GRAVEST_FIRST = ("failure", "warning", "info")


def is_news(event: api.Event) -> bool:
    """A node that is heard for the first time has not recovered from anything."""
    first = event.type == "health" and event.details.get("previous", "unknown") is None
    return not (first and event.state == "online")


def severity(events: list[api.Event]) -> str:
    """The gravest, as one of Apprise's types."""
    found = (_SEVERITIES.get(event.state or "", "info") for event in events)
    return min(found, key=_GRAVEST_FIRST.index)


def title(events: list[api.Event]) -> str:
    if len(events) == 1:
        return _one_line(_headline(events[0]))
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
    parts = [f"{_headline(event)} at {event.time.astimezone():%Y-%m-%d %H:%M %Z}"]
    if len(story) > 1:
        parts.append(f"after {len(story) - 1} earlier {'change' if len(story) == 2 else 'changes'}")
    details = event.details
    if details.get("value") is not None:
        parts.append(f"{details.get('field', 'value')} {details['value']}")
    parts += [str(details[key]) for key in ("reason", "note") if details.get(key)]
    return _one_line(f"{', '.join(parts)} ({event.gateway})")


def _headline(event: api.Event) -> str:
    where = "/".join(filter(None, (event.stream, event.node)))
    if event.type == "health":
        return f"{where} is {event.state}"
    return f"{where}: {' '.join(filter(None, (event.type, event.name, event.state)))}"


def _one_line(text: str) -> str:
    """Names come from sensors, and must not forge a line or a header."""
    return "".join(char if char.isprintable() else " " for char in text[:_LONGEST_LINE])
