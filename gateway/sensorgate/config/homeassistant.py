"""What Home Assistant is shown.

An entity is named by a path such as `house/meter/gas`, in which `*` stands for any text.
"""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from sensorgate.config.section import Invalid, Section, check_prefix


class EntityConfig(Section, frozen=True):
    """None leaves a setting to an earlier entry, or to what the series was taken for."""

    name: str | None = None
    device_class: Annotated[str, Meta(pattern="^[a-z0-9_]+$")] | None = None
    """Home Assistant's, or the word `none`."""
    state_class: (
        Literal["measurement", "measurement_angle", "total", "total_increasing", "none"] | None
    ) = None
    diagnostic: bool | None = None


class HomeAssistant(Section, frozen=True):
    prefix: str = "homeassistant"
    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()
    aggregates: tuple[str, ...] = ()
    """The figures to show, as `stream/node/field/aggregator/figure`."""
    entities: dict[str, EntityConfig] = field(default_factory=dict)
    devices: dict[str, str] = field(default_factory=dict)
    """Names, by `stream/node`."""
    renamed: dict[str, str] = field(default_factory=dict)
    """For a stream, the former name from which its ids are still made."""

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        if len(set(self.renamed.values())) < len(self.renamed):
            raise Invalid("renamed", "two streams cannot have the same former name")
        for key in ("include", "exclude", "aggregates", "entities"):
            slashes = 4 if key == "aggregates" else 2
            for pattern in getattr(self, key):
                if "*" not in pattern and pattern.count("/") < slashes:
                    form = "stream/node/field" + "/aggregator/figure" * (key == "aggregates")
                    raise Invalid(key, f"'{pattern}' names nothing; write {form}, with * for any")

    @property
    def birth_topic(self) -> str:
        """Where Home Assistant says that it has started."""
        return f"{self.prefix}/status"

    def shows(self, path: str, aggregate: bool = False) -> bool:
        wanted = self.aggregates if aggregate else self.include
        chosen = any(_matches(path, pattern) for pattern in wanted)
        return chosen and not any(_matches(path, pattern) for pattern in self.exclude)

    def entity(self, path: str) -> EntityConfig:
        """A later entry beats an earlier one."""
        merged = EntityConfig()
        for pattern, entry in self.entities.items():
            if _matches(path, pattern):
                given = {key: value for key, value in asdict(entry).items() if value is not None}
                merged = replace(merged, **given)
        return merged


def _matches(path: str, pattern: str) -> bool:
    return path == pattern or fnmatchcase(path, pattern)
