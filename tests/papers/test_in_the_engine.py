"""The methods of the `tsnn`, `fknn` and `sdaf` papers, as a consumer sees them."""

import numpy as np
import pytest

from neighbour_rig import climate
from sensorgate.api import Status
from sensorgate.config import PluginRef
from sensorgate.contracts.units import Duration
from sensorgate.evaluation import Grid, run


@pytest.mark.parametrize("name", ["tsnn", "tknn", "sknn", "ake", "desm", "fknn", "knn", "nearest"])
def test_an_imputer_answers_live_and_in_revisions_as_nodes_come_and_go(name):
    truth = climate(130).round(3)
    values = truth.copy()
    gap = np.s_[120:122, 0, 0]
    values[gap] = values[:40, 3] = values[100:, 2] = np.nan
    outcome = run(Grid.of(values), name, max_gap=10, window=90)
    assert not any(plugin.failures for plugin in outcome.plugins)
    for view in (outcome.live, outcome.final):
        assert view.by(name)[gap].all()
        assert view.value[gap] == pytest.approx(truth[gap], abs=0.7)
        assert (view.low[gap] < view.high[gap]).all()


@pytest.mark.parametrize("name", ["spline", "pchip", "akima"])
def test_a_curve_revises_what_the_fallback_said_live(name):
    truth = climate(30, noise=0).round(4)
    values = truth.copy()
    gap = np.s_[20:23, 0, 0]
    values[gap] = np.nan
    outcome = run(Grid.of(values), name)
    assert outcome.live.by("last")[gap].all()
    assert outcome.final.by(name)[gap].all()
    assert outcome.final.value[gap] == pytest.approx(truth[gap], abs=0.05)


def test_support_keeps_an_outlier_out_of_the_aggregate():
    truth = climate(60, nodes=5)[..., 0].round(3)
    values = truth.copy()
    values[45, 1] += 40
    outcome = run(
        Grid.of(values), "last", "support", aggregators=(PluginRef("sdaf", every=Duration(600)),)
    )
    assert np.argwhere(outcome.live.status == Status.SUSPECT).tolist() == [[45, 1, 0]]
    (cluster,) = outcome.aggregates[4]["fields"]["f0"]
    assert cluster["value"] == pytest.approx(truth[40:50].mean(), abs=0.02)
    assert cluster["with_suspect"] == pytest.approx(values[40:50].mean(), abs=0.05)
