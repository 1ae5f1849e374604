import numpy as np
import pytest

from sensorgate_plugins.imputers._auto.tables import Sparse, add_columns, add_rows


@pytest.mark.parametrize(("rows", "length", "added"), [(0, 5, 3), (3, 5, 40), (700, 130, 1)])
def test_a_table_grows_in_place_and_keeps_what_it_held(rows, length, added):
    held = np.random.default_rng(0).random((rows, length))
    table = held.copy()
    add_columns(table, added)
    add_rows(table, 2)
    assert np.array_equal(table[:rows, added:], held)
    assert (table[:rows, :added] == held[:, :1]).all()
    assert not table[rows:].any()


def test_only_the_matrices_that_were_put_are_not_zero():
    sparse = Sparse(3, 2)
    sparse.resize(100)
    for column in range(99, 0, -2):
        sparse.put(column, np.full((3, 2), column))
    sparse.forget(np.array([2, 3]))
    sparse.resize(101)
    expected = [column * (column % 2) * (column != 3) for column in range(101)]
    assert sparse.of(np.arange(101))[:, :2].reshape(101, 4).tolist() == [[n] * 4 for n in expected]
