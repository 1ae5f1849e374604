"""Says so when a formula, an alarm or a calibration names a field that no node has.

That cannot be known when the configuration is loaded, and a misspelt alarm would never be raised.
"""

from collections.abc import Iterator

from sensorgate.contracts.errors import suggest
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.shared import State

_PATIENCE = 30  # slots with readings, so that fields which come seldom have had a chance
_MOST_SUGGESTED = 50  # names


class Spelling(Stage):
    name = "spelling"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._slots = 0

    @classmethod
    def is_needed(cls, state: State) -> bool:
        return any(_uses(state))

    def run(self, closing: Closing) -> None:
        if not closing.readings:
            return
        self._slots += 1
        if self._slots != _PATIENCE:
            return
        nodes = self.state.roster.nodes
        for user, node, field in _uses(self.state):
            owners = [each for name, each in nodes.items() if node in (None, name)]
            fields = {name for each in owners for name in each.columns}
            if field in fields:
                continue
            cause = f"no reading of '{field}' has come; "
            cause += suggest(field, sorted(fields)[:_MOST_SUGGESTED])
            if node is not None and not owners:
                cause = f"the node '{node}' has not reported; "
                cause += suggest(node, sorted(nodes)[:_MOST_SUGGESTED])
            self.state.output.notice(
                "warning", f"{user} has no input so far", stream=self.state.name, cause=cause
            )


def _uses(state: State) -> Iterator[tuple[str, str | None, str]]:
    """What needs a field, the node that must have it (None for any), and its name."""
    config = state.config
    named = config.named_nodes()
    for scope_name, scope in zip([None, *config.nodes], config.scopes, strict=True):
        node = scope_name if scope_name in named else None
        for name, derived in scope.derived.items():
            for each in derived.inputs if derived else ():
                yield f"the derived field {name}", each.node or node, each.field
        for name, alarm in scope.alarms.items():
            if alarm and alarm.field:
                yield f"the alarm {name}", node, alarm.field
        for name, field in scope.fields.items():
            if field.is_calibrated and not set(name) & set("*?["):
                yield f"the calibration of {name}", node, name
