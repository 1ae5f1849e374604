"""Shows what other stages know of a node now: its names, its health and its alarms."""

from sensorgate.engine.stages.alarms.board import AlarmBoard
from sensorgate.engine.stages.describing import describing
from sensorgate.engine.stages.health import Health
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.shared import State
from sensorgate.homeassistant.nodes import Shown


def has_raised_alarm(state: State, name: str) -> bool:
    board = state.shared(AlarmBoard)
    return any(board.is_raised(name, alarm) for alarm in state.config.alarms_of(name))


def show(state: State, name: str, shown: Shown) -> None:
    """A node that has never been heard can have an alarm of silence."""
    node = state.roster.nodes.get(name)
    board = state.shared(AlarmBoard)
    alarms = state.config.alarms_of(name)
    shown.keep_alarms(alarms)
    if node:
        _show_node(state, node, shown)
    for title, alarm in alarms.items():
        raised = board.is_raised(name, title)
        if raised or alarm.field is None or (node and alarm.field in node.columns):
            shown.alarm(title, raised)


def _show_node(state: State, node: Node, shown: Shown) -> None:
    shown.introduced = True
    descriptions = describing(state)
    shown.device.retitle(descriptions.title(node.name))
    shown.titles = {
        name: declared.title
        for name in node.columns
        if (declared := descriptions.declared(node.name, name))
    }
    health: Health = state.parts[Health.name]
    if condition := health.conditions.get(node.index):
        shown.health(condition.state, condition.reason)
    else:  # it has only derived series, or is about to be assessed
        shown.device.set_available(True)
