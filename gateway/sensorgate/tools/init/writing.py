"""A plan as a commented configuration."""

import textwrap
from collections import Counter
from typing import Any

from sensorgate.config import Broker
from sensorgate.contracts.files import quoted
from sensorgate.tools.init.plan import Plan, Planned, listed
from sensorgate.tools.init.traffic import DISCOVERY_PREFIX
from sensorgate.tools.init.yaml_text import flow

PASSWORD_VARIABLE = "MQTT_PASSWORD"
WIDTH = 100
_ORDER = ("preset", "topics", "decoder", "period", "reporting", "only", "fields", "nodes")


def render(plan: Plan, broker: Broker, origin: str, discovery: str) -> str:
    lines = _comment(f"Written by `sensorgate init`, from {origin}.", "")
    lines += ["source:", *(f"  {key}: {flow(value)}" for key, value in _source(broker).items())]
    if discovery != DISCOVERY_PREFIX:
        lines.append(f"discovery: {flow(discovery)}")
    lines += [
        '# upstream: {url: "mqtts://broker.example.com"}  # without it, output goes to the source',
        "# homeassistant: true                            # show the result in Home Assistant",
        "streams:",
    ]
    for name, stream in plan.streams.items():
        lines += _stream(name, stream)
    for cause in plan.lacking:
        lines += _comment(cause, "")
    if plan.left_out:
        lines += _comment(left_out(plan), "")
    return "\n".join(lines) + "\n"


def heard(stream: Planned) -> str:
    count = len(stream.nodes)
    return f"{count} node{'s' * (count > 1)}: {listed(stream.nodes)}" if count else "no node so far"


def left_out(plan: Plan) -> str:
    roots = Counter(topic.partition("/")[0] for topic in plan.left_out)
    examples = {topic.partition("/")[0]: topic for topic in reversed(plan.left_out)}
    names = [
        quoted(examples[root]) + (f" and {count - 1} like it" * (count > 1))
        for root, count in roots.items()
    ]
    more = f"; and more, {len(plan.left_out)} in all" * (len(names) > 8)
    return f"Topics left out, as they do not look like readings: {'; '.join(names[:8])}{more}."


def _source(broker: Broker) -> dict[str, Any]:
    """No password is written, and no query, which may hold a token."""
    address = broker.address
    path = address.path.partition("?")[0] if address.websocket else ""
    username = broker.username or address.username
    variable = broker.password_env
    if address.password and not (variable or broker.password_file):
        variable = PASSWORD_VARIABLE
    files = {"ca": broker.tls.ca, "cert": broker.tls.cert, "key": broker.tls.key}
    settings = {
        "url": f"{address}{path}",
        "username": username,
        "password_file": broker.password_file and broker.password_file.absolute(),
        "password_env": username and variable,
        "tls": {key: file.absolute() for key, file in files.items() if file},
    }
    return {key: value for key, value in settings.items() if value}


def _stream(name: str, stream: Planned) -> list[str]:
    lines = [f"  {flow(name)}:", *_comment(heard(stream), "    ")]
    if stream.totals:
        lines += _comment(f"Running totals: {listed(stream.totals)}", "    ")
    for doubt in stream.doubts:
        lines += _comment(f"Unsure: {doubt}.", "    ")
    for key in filter(stream.settings.__contains__, _ORDER):
        value = stream.settings[key]
        if key in ("fields", "nodes"):
            lines.append(f"    {key}:")
            for entry, settings in value.items():
                remark = (
                    "  # has a stream of its own rate"
                    if key == "nodes" and "ignore" in settings
                    else ""
                )
                lines.append(f"      {flow(entry)}: {flow(settings)}{remark}")
        else:
            lines.append(f"    {key}: {flow(value)}")
    return lines


def _comment(text: str, indent: str) -> list[str]:
    start = f"{indent}# "
    return textwrap.wrap(
        text, WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
    )
