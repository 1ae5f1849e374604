"""The low-rank algorithms, each against a minimiser, an optimality condition or a known answer."""

from itertools import islice

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar

from neighbour_rig import completed, make
from sensorgate.api import Window
from sensorgate_plugins.imputers import _autoregression, _density, _spectral, latc, sksnm, wnnm
from sensorgate_plugins.imputers._completion import Block

NAN = np.nan


def solved(name, tensor, known, iterations, **options):
    imputer = make(name, Window.of([[0]], period=3600), **options)
    block = Block(np.where(known, tensor, 0), known)
    return next(islice(imputer.solve(block), iterations, None)).reshape(tensor.shape), block


def low_rank(shape, rank, share=0.2):
    random = np.random.default_rng(1)
    factors = [random.uniform(0, 1, (length, rank)) for length in shape]
    return np.einsum("ir,jr,kr->ijk", *factors), random.random(shape) > share


def k_support_squared(values, k):
    """The norm's closed form, which the plugin never uses."""
    sigma = np.concatenate([[np.inf], np.sort(np.abs(values))[::-1]])
    for below in range(k):
        tail = sigma[k - below :].sum()
        if sigma[k - below - 1] >= tail / (below + 1):
            return (sigma[1 : k - below] ** 2).sum() + tail**2 / (below + 1)
    raise AssertionError


def tubal_values(tensor):
    return np.linalg.svd(
        np.moveaxis(np.fft.fft(tensor, norm="ortho"), 2, 0), compute_uv=False
    ).ravel()


def is_minimum(objective, point, free=True):
    """No step in 200 random directions goes down, which for a convex objective is the least."""
    random = np.random.default_rng(2)
    steps = [
        size * random.normal(size=point.shape) * free for size in (1e-2, 1e-4) for _ in range(100)
    ]
    return objective(point) <= min(objective(point + step) for step in steps) + 1e-9


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
def test_shrinking_through_the_gram_matrix_equals_shrinking_an_svd(shape):
    matrix = np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]
    u, sigma, vh = np.linalg.svd(matrix, full_matrices=False)
    cut = np.array([0, 1, 2, 9])
    expected = u * np.maximum(sigma - cut, 0) @ vh
    assert _spectral.shrunk(matrix, lambda values: _spectral.soft(values, cut)) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("k", [1, 2, 3, 5])
@pytest.mark.parametrize("strength", [0.1, 2.0])
def test_the_k_support_prox_is_what_a_minimiser_finds(k, strength):
    values = np.array([5, 2.5, 2, 0.7, 0.1])

    def objective(x):
        return ((x - values) ** 2).sum() / 2 + strength / 2 * k_support_squared(x, k)

    found = minimize(objective, values / 2, method="SLSQP", bounds=[(0, None)] * 5, tol=1e-14)
    assert sksnm.prox(values, np.ones(5), k, strength) == pytest.approx(found.x, abs=1e-4)


@pytest.mark.parametrize("fields", [1, 2, 3, 4])
def test_the_tensor_prox_minimises_over_the_full_fft(fields):
    tensor = np.random.default_rng(0).normal(size=(4, 3, fields))

    def objective(x):
        return ((x - tensor) ** 2).sum() / 2 + 0.01 * k_support_squared(tubal_values(x), 2)

    assert is_minimum(objective, sksnm.tensor_prox(tensor, 2, 0.02))


def test_sksnm_recovers_a_low_rank_tensor_in_spite_of_gross_errors():
    truth, known = low_rank((60, 20, 3), 1, share=0.1)
    spoiled = truth + 5 * (np.random.default_rng(3).random(truth.shape) < 0.01)
    assert solved("sksnm", spoiled, known, 400, k=1, sparsity=0.05)[0] == pytest.approx(
        truth, abs=1e-3
    )


def test_halrtc_minimises_the_sum_of_nuclear_norms():
    tensor = np.random.default_rng(0).normal(size=(5, 4, 3))
    known = tensor < 1

    def objective(x):
        return sum(
            np.linalg.norm(x.swapaxes(0, mode).reshape(x.shape[mode], -1), "nuc")
            for mode in range(3)
        )

    found, _ = solved("halrtc", tensor, known, 300)
    assert found[known] == pytest.approx(tensor[known])
    assert is_minimum(objective, found, ~known)


@pytest.mark.parametrize("value", [0.2, 0.6, 1.0, 4.0])
def test_reweighting_minimises_the_log_penalty_whose_slope_is_the_weight(value):
    found = minimize_scalar(lambda s: (s - value) ** 2 / 2 + 0.5 * np.log(s + 1), bounds=(0, 5))
    assert wnnm.reweighted(np.array([value]), 0.5, 1.0)[0] == pytest.approx(found.x, abs=1e-4)


def test_svt_minimises_its_objective():
    matrix = np.random.default_rng(0).normal(size=(6, 4, 1))
    known = matrix < 1
    tau = 0.5 * np.sqrt(24)
    found, _ = solved("svt", matrix, known, 2000, threshold=0.5)
    assert found[known] == pytest.approx(matrix[known], abs=1e-5)
    assert is_minimum(
        lambda x: tau * np.linalg.norm(x[..., 0], "nuc") + (x**2).sum() / 2, found, ~known
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("halrtc", {}),
        ("wnnm", {}),
        ("svt", {}),
        ("nmf", {"rank": 2, "ridge": 1e-6}),
        ("cp", {"rank": 2, "ridge": 1e-6}),
        ("trmf", {"rank": 2, "lambda_f": 1e-6, "lambda_x": 1e-6, "lambda_w": 1e-6}),
    ],
)
def test_a_low_rank_tensor_is_recovered_exactly(name, options):
    truth, known = low_rank((40, 12, 5), 2)
    assert solved(name, truth, known, 600, **options)[0] == pytest.approx(truth, abs=2e-3)


def test_nmf_meets_the_optimality_conditions_of_equation_1():
    tensor = np.random.default_rng(0).uniform(0, 1, (12, 6, 1))
    known = np.random.default_rng(1).random(tensor.shape) > 0.2
    found, block = solved("nmf", tensor, known, 500, rank=2, ridge=0.3)
    v = block.kept["series"]
    u = np.linalg.lstsq(v, found[..., 0].T)[0].T
    residual = (known * (found - tensor))[..., 0]
    for factor, slope in ((u, residual @ v + 0.3 * u), (v, residual.T @ u + 0.3 * v)):
        assert factor.min() >= 0
        assert np.minimum(factor, slope) == pytest.approx(0, abs=1e-4)


def test_the_bands_are_the_autoregressive_penalty():
    random = np.random.default_rng(0)
    x = random.normal(size=(9, 2))
    w = random.normal(size=(2, 3))
    direct = sum(
        (x[t] - sum(w[:, lag - 1] * x[t - lag] for lag in (1, 2, 3))) ** 2 for t in range(3, 9)
    )
    bands = _autoregression.penalty_bands(w, 9)
    banded = sum(
        (2 if d else 1) * (bands[d, : 9 - d] * x[: 9 - d] * x[d:]).sum(axis=0) for d in range(4)
    )
    assert banded == pytest.approx(direct)


def test_trmf_carries_a_sine_through_a_blackout_at_the_edge():
    truth = (np.sin(np.arange(120) / 4)[:, None] * [1, -2, 3])[..., None]
    known = np.broadcast_to(np.arange(120)[:, None, None] < 110, truth.shape)
    found, _ = solved(
        "trmf", truth, known, 200, rank=1, order=2, lambda_f=1e-4, lambda_w=1e-6, eta=1e-6
    )
    assert found == pytest.approx(truth, abs=0.01)


def test_latc_smooths_as_a_dense_least_squares_solver_does():
    random = np.random.default_rng(0)
    target = random.normal(size=(10, 2))
    data = random.normal(size=(10, 2))
    known = random.random((10, 2)) < 0.5
    weights = random.normal(size=(2, 2))
    found = latc.smoothed(target, data * known, known, _autoregression.penalty_bands(weights, 10))
    for series, (w1, w2) in enumerate(weights):
        errors = (np.eye(10) - w1 * np.eye(10, k=-1) - w2 * np.eye(10, k=-2))[2:]
        free = ~known[:, series]
        fixed = (data * known)[:, series]
        design = np.vstack([errors, np.eye(10)])[:, free]
        fixed[free] = np.linalg.lstsq(design, np.concatenate([-errors @ fixed, target[:, series]]))[
            0
        ]
        assert found[:, series] == pytest.approx(fixed)


def test_latc_fills_a_blackout_from_the_other_days():
    hours = np.arange(24 * 8)
    truth = (np.sin(hours * np.pi / 12)[:, None] * [1, -2, 3])[..., None]
    known = np.broadcast_to(((hours < 100) | (hours > 118))[:, None, None], truth.shape)
    assert solved("latc", truth, known, 300, smoothness=1e-3)[0] == pytest.approx(truth, abs=0.01)


def test_relative_density_by_hand():
    # With k = 1 the points at 0, 1 and 3 have mean reachabilities 1, 1 and 2.
    points = np.array([0.0, 1, 3])
    assert _density.relative_density(np.abs(points[:, None] - points), 1)[0] == pytest.approx(
        [1, 1, 2]
    )


def test_clusters_of_very_different_density_are_told_apart():
    random = np.random.default_rng(0)
    points = np.vstack(
        [random.normal(centre, size, (7, 2)) for centre, size in ((0, 0.1), (30, 3), (-9, 1))]
    )
    labels = _density.cluster(np.linalg.norm(points[:, None] - points, axis=2), 4, 4).reshape(3, 7)
    assert (labels == labels[:, :1]).all()
    assert len(set(labels[:, 0])) == 3


@pytest.mark.parametrize("distance", [np.zeros((1, 1)), np.zeros((6, 6)), 1 - np.eye(6)])
def test_points_with_no_densest_are_one_cluster(distance):
    assert len(set(_density.cluster(distance, 4, 1))) == 1


def test_ewma_by_hand():
    near = completed("ewma", Window.of([[100], [8], [4], [NAN], [2], [NAN]]), k=2)[:, 0]
    assert near[3] == pytest.approx((8 / 4 + 4 / 2 + 2 / 2) / (1 / 4 + 1 / 2 + 1 / 2))
    assert near[5] == pytest.approx(
        (2 / 2 + 4 / 8) / (1 / 2 + 1 / 8)
    )  # widened to the second nearest
    far = completed("ewma", Window.of([[3], [6]] + [[NAN]] * 1400))[-1, 0]
    assert far == pytest.approx(5)  # although 2⁻¹⁴⁰⁰ is no float
