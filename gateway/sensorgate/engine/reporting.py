"""What a stream tells `status` and the dashboard."""

from sensorgate.api import Status
from sensorgate.contracts.exchange import NodeReport, StreamReport, Trace
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.shared import State
from sensorgate.engine.stream import Cleaner


def report(cleaner: Cleaner, with_nodes: bool) -> StreamReport:
    state = cleaner.state
    state.fit()
    nodes = state.roster.nodes.values() if with_nodes else ()
    found = StreamReport(
        name=state.name,
        period=state.period,
        epoch=state.epoch,
        time=state.window.newest * state.period if state.window.started else None,
        series=len(state.roster),
        health={},
        counts=dict(state.counts),
        nodes=[_report_node(state, node) for node in nodes],
        plugins=[hosted.snapshot() for hosted in state.host.plugins],
        rejections=[],
        final_through=state.final_slot * state.period if state.window.started else None,
    )
    for part in cleaner.parts:
        part.report(found)
    return found


def _report_node(state: State, node: Node) -> NodeReport:
    window = state.window
    fields = {
        name: (
            window.published(window.newest, column),
            Status.NAMES[window.status_at(window.newest, column)],
        )
        for name, column in node.columns.items()
    }
    return NodeReport(node.name, "online", None, node.timing.newest, fields)


def trace(state: State, name: str, field: str, length: int) -> Trace | None:
    node = state.roster.nodes.get(name)
    if node is None or field not in node.columns:
        return None
    state.fit()
    window = state.window
    column = node.columns[field]
    slots = range(max(window.first, window.oldest, window.newest - length + 1), window.newest + 1)
    notes = [window.note_at(slot, column) for slot in slots]
    return Trace(
        times=[slot * state.period for slot in slots],
        values=[window.published(slot, column) for slot in slots],
        raw=[window.raw(slot, column) for slot in slots],
        low=[note.low for note in notes],
        high=[note.high for note in notes],
        status=[Status.NAMES[window.status_at(slot, column)] for slot in slots],
        reason=[note.reason for note in notes],
    )
