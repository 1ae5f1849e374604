"""Keeps apart values that have one name and several units."""

from sensorgate.api.decoding import Notes

_SEVERAL = ""


def name_by_unit(notes: Notes, node: str, name: str, unit: str) -> str:
    """The field's name. From the moment that it has come in two units, the unit is part of it."""
    about = f"unit\n{node}\n{name}"
    if notes.get(about) == unit:
        return name
    is_first = about not in notes
    notes.note(about, unit if is_first else _SEVERAL)
    return name if is_first else f"{name}.{unit}"
