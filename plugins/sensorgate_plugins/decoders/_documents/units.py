"""Keeps apart values that have one name and several units."""

from sensorgate_plugins.decoders._nodes import NodeKeeper

_SEVERAL = ""


def name_by_unit(decoder: NodeKeeper, node: str, name: str, unit: str) -> str:
    """The field's name. From the moment that it has come in two units, the unit is part of it."""
    about = f"unit\n{node}\n{name}"
    usual = decoder.nodes.get(about, unit)
    decoder.note(about, unit if usual == unit else _SEVERAL)
    return name if usual == unit else f"{name}.{unit}"
