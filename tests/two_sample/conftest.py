import math

import pytest

import sparsesim


@pytest.fixture
def run():
    """Runs a two-sample config, and gives its table by classifier."""

    def table(grid, classifiers=None, **top):
        config = {"study": "two_sample", "grid": grid, **top}
        config |= {"classifiers": classifiers} if classifiers else {}
        return sparsesim.run(config, jobs=1).set_index("classifier", drop=False)

    return table


@pytest.fixture
def agree():
    """Asserts that a row's mean is within 4 standard errors of one whose error is given."""

    def check(row, column, expected, error=0.0):
        own = (row[f"{column}_high"] - row[f"{column}_low"]) / 3.92
        tolerance = 4 * math.hypot(own, error) + 1e-9
        assert row[column] == pytest.approx(expected, abs=tolerance), (row["classifier"], column)

    return check
