"""The values that each of Home Assistant's platforms publishes, and the keys that say where."""

from typing import NamedTuple


class Facet(NamedTuple):
    """One of an entity's values."""

    topic: str = "state_topic"
    template: str = "value_template"
    kind: str | None = "state"
    title: str = ""
    quantity: str | None = None
    """What it measures or, if it has a kind, what it sets."""


def _facet(stem: str, title: str, kind: str | None = "state", quantity: str | None = None) -> Facet:
    return Facet(f"{stem}_topic", f"{stem}_template", kind, title, quantity)


_STATE = Facet()
_POWER = Facet(template="state_value_template")
_MODE = _facet("mode_state", "mode")
_ACTION = _facet("action", "action")
_TEMPERATURES = (
    _facet("current_temperature", "temperature", None, "temperature"),
    _facet("temperature_state", "target temperature", "state", "temperature"),
)
_HUMIDITIES = (
    _facet("current_humidity", "humidity", None, "humidity"),
    _facet("target_humidity_state", "target humidity", "state", "humidity"),
)
_PRESET = Facet("preset_mode_state_topic", "preset_mode_value_template", title="preset")

FACETS: dict[str, tuple[Facet, ...]] = {
    "sensor": (Facet(kind=None),),
    "event": (Facet(kind="event"),),
    **dict.fromkeys(("binary_sensor", "switch", "number", "select", "text"), (_STATE,)),
    **dict.fromkeys(("lock", "valve", "alarm_control_panel"), (_STATE,)),
    "climate": (
        *_TEMPERATURES,
        *_HUMIDITIES,
        _facet("temperature_low_state", "lowest target", "state", "temperature"),
        _facet("temperature_high_state", "highest target", "state", "temperature"),
        _facet("fan_mode_state", "fan mode"),
        _MODE,
        _ACTION,
        _PRESET,
    ),
    "water_heater": (*_TEMPERATURES, _MODE),
    "humidifier": (_POWER, *_HUMIDITIES, _MODE, _ACTION),
    "cover": (_STATE, _facet("position", "position"), _facet("tilt_status", "tilt")),
    "fan": (
        _POWER,
        Facet("percentage_state_topic", "percentage_value_template", title="speed"),
        _PRESET,
    ),
    "light": (
        _POWER,
        Facet("brightness_state_topic", "brightness_value_template", title="brightness"),
    ),
}

ABBREVIATIONS = {
    f"{short}_{ending}": f"{stem}_{word}"
    for short, stem in {
        "act": "action",
        "curr_hum": "current_humidity",
        "curr_temp": "current_temperature",
        "fan_mode_stat": "fan_mode_state",
        "mode_stat": "mode_state",
        "pos": "position",
        "temp_stat": "temperature_state",
        "temp_hi_stat": "temperature_high_state",
        "temp_lo_stat": "temperature_low_state",
        "tilt_status": "tilt_status",
    }.items()
    for ending, word in (("t", "topic"), ("tpl", "template"))
} | {
    "bri_stat_t": "brightness_state_topic",
    "bri_val_tpl": "brightness_value_template",
    "hum_stat_t": "target_humidity_state_topic",
    "hum_state_tpl": "target_humidity_state_template",
    "pct_stat_t": "percentage_state_topic",
    "pct_val_tpl": "percentage_value_template",
    "pr_mode_stat_t": "preset_mode_state_topic",
    "pr_mode_val_tpl": "preset_mode_value_template",
    "stat_t": "state_topic",
    "stat_val_tpl": "state_value_template",
    "val_tpl": "value_template",
}
