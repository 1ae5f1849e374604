"""The plugins that come with sensorgate. They use only `sensorgate.api`, as any other does.

Each folder lists its own in `PLUGINS`, as `module:Class`, so none is imported until it is used.
"""

from sensorgate.api import hookimpl
from sensorgate_plugins import aggregators, decoders, imputers, outliers, sinks, transforms


@hookimpl
def sensorgate_plugins() -> dict[str, str]:
    return {
        name: f"{folder.__name__}.{target}"
        for folder in (decoders, outliers, imputers, transforms, aggregators, sinks)
        for name, target in folder.PLUGINS.items()
    }
