"""Shorthand for a preset's `fields`."""

from collections.abc import Mapping
from typing import Any

STATE = {"kind": "state"}
SWITCH = {"kind": "state", "reporting": "on_change"}
EVENT = {"kind": "event"}
ANGLE = {"kind": "angle"}
IGNORE = {"ignore": True}


def each(settings: Mapping[str, Any], patterns: str) -> dict[str, dict[str, Any]]:
    """The same settings for several patterns, which spaces separate."""
    return {pattern: dict(settings) for pattern in patterns.split()}


def unit(symbol: str) -> dict[str, Any]:
    return {"unit": symbol}


def quantity(name: str) -> dict[str, Any]:
    """For a field whose name does not say what it measures, or misleads."""
    return {"quantity": name}


def gauge(symbol: str) -> dict[str, Any]:
    """For an amount whose name or unit suggests a total, but which falls as well as rises."""
    return {"kind": "gauge", "unit": symbol}


def counter(symbol: str | None = None, resets: str | None = None) -> dict[str, Any]:
    settings = {"kind": "counter", "unit": symbol, "resets": resets}
    return {key: value for key, value in settings.items() if value}
