"""The gate's statistics, against scipy and in simulation. benchmarks/gate.py runs many more trials."""

import itertools
import runpy

import pytest
from hypothesis import assume, given, settings, strategies as st
from scipy import stats

from harness import REPO
from niceeval_standard.statistics.exact import boschloo_p, fisher_p
from niceeval_standard.statistics.stratified import binary_stratum, drop_p, stratum

SIMULATION = runpy.run_path(str(REPO / "benchmarks" / "gate.py"))
Scenario, measure = SIMULATION["Scenario"], SIMULATION["measure"]


@pytest.mark.parametrize(
    "table", [(10, 10, 0, 10), (9, 10, 0, 10), (8, 10, 2, 9), (20, 20, 1, 5), (1, 1, 0, 3)]
)
def test_exact_tests_agree_with_scipy(table):
    a, n, b, m = table
    columns = [[a, b], [n - a, m - b]]
    assert fisher_p(*table) == pytest.approx(stats.fisher_exact(columns, "greater").pvalue)
    assert boschloo_p(*table) == pytest.approx(stats.boschloo_exact(columns, "greater").pvalue, rel=0.01)


values = st.lists(st.integers(0, 10).map(float), min_size=1, max_size=4)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(values, values)
def test_a_stratums_moments_are_those_of_all_permutations(before, after):
    found = stratum(before, after)
    sums = list(map(sum, itertools.combinations(before + after, len(after))))
    shortfalls = [sum(sums) / len(sums) - each for each in sums]
    moments = [sum(each**power for each in shortfalls) / len(sums) for power in (2, 3)]
    assert [found.variance, found.third_moment] == pytest.approx(moments, abs=1e-6)
    assert found.shortfall * found.scale == pytest.approx(found.before - found.after, abs=1e-9)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3).map(float), min_size=2, max_size=8), st.data())
def test_the_worst_outcome_gets_its_exact_chance(values, data):
    assume(len(set(values)) > 1)
    values, later = sorted(values), data.draw(st.integers(1, len(values) - 1))
    sums = list(map(sum, itertools.combinations(values, later)))
    exact = sums.count(min(sums)) / len(sums)
    assert drop_p([stratum(values[later:], values[:later])] * 3) == pytest.approx(exact**3)


@pytest.mark.parametrize(("evals", "runs", "drops"), [(12, 1, 10), (30, 10, 7), (8, 10, 4), (200, 10, 30)])
def test_the_stratified_tail_is_near_the_exact_one(evals, runs, drops):
    """Each eval has one failure, which falls on the later side with a known chance."""
    strata = [binary_stratum(runs, runs, 0, 1)] * drops + [binary_stratum(runs - 1, runs, 1, 1)] * (
        evals - drops
    )
    exact = stats.binom.sf(drops - 1, evals, 1 / (runs + 1))
    assert exact * 0.9 <= drop_p(strata) <= exact * 2


@pytest.mark.parametrize(
    ("scenario", "trials"),
    [
        pytest.param(Scenario(errors=0.01), 150, id="transient errors"),
        pytest.param(Scenario(judges=3), 40, id="three judges"),
        pytest.param(Scenario(evals=20), 200, id="20 evals"),
        pytest.param(Scenario(SIMULATION["skewed"]), 100, id="other rates"),
    ],
)
def test_unchanged_code_is_seldom_red_and_cheap(scenario, trials):
    red, attempts = measure(scenario, trials)
    assert red <= 0.05 and attempts <= 1.5


@pytest.mark.parametrize("suite", ["workload", "skewed"])
@pytest.mark.parametrize(("change", "least"), [("one broken", 0.95), ("rates × 0.9", 0.9)])
def test_a_regression_is_caught(suite, change, least):
    assert measure(Scenario(SIMULATION[suite], change=change), 50)[0] >= least
