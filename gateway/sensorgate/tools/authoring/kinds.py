"""The kinds of plugin, in the order in which data meets them."""

from typing import NamedTuple


class Kind(NamedTuple):
    title: str
    usage: str
    """How a configuration names the template's plugin: as `$name`, or as `$function`."""
    place: str = "a stream"
    """Where that line goes."""


KINDS = {
    "decoder": Kind("Decoders", "decoder: {use: $name, separator: ';'}"),
    "outlier": Kind("Outlier detectors", "outliers: [sentinel, spike, {use: $name, step: 5}]"),
    "imputer": Kind("Imputers", "imputer: {use: $name, slots: 10}"),
    "transform": Kind("Transforms", 'derived: {chill: {formula: "$function(x, comfort=25)"}}'),
    "aggregator": Kind("Aggregators", "aggregators: [{use: $name, every: 5m, above: 25}]"),
    "sink": Kind("Sinks", "sinks: {mine: {use: $name}}", "the configuration"),
}
