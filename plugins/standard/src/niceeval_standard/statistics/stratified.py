"""A permutation test of a drop, stratified by eval: attempts are only ever exchanged within one eval.

For passes and failures it is the Cochran-Mantel-Haenszel test.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple


class Stratum(NamedTuple):
    """One eval's values on both sides. The moments are those of `shortfall` over all permutations."""

    before: float
    """The mean."""
    after: float
    shortfall: float
    """By how much the sum of the later values falls short of what is expected if nothing has changed."""
    variance: float
    third_moment: float
    step: float
    """The least by which a permutation can change `shortfall`."""
    scale: float
    """Turns `shortfall` into the difference of the means."""
    pooled: float
    """The mean of both sides' values."""
    chance_of_worst: float | None = None
    """If no permutation has a larger `shortfall`: the share of them that have this one."""


def stratum(before: Sequence[float], after: Sequence[float]) -> Stratum:
    values = [*before, *after]
    n, m, size = len(before), len(after), len(values)
    pooled, total = math.fsum(values) / size, math.fsum(after)
    means, scale = (math.fsum(before) / n, total / m), size / (n * m)
    distinct = sorted(set(values))
    # The same points added in another order are no difference.
    if math.isclose(distinct[0], distinct[-1], rel_tol=1e-12):
        return Stratum(*means, 0.0, 0.0, 0.0, 0.0, scale, pooled)
    gaps = [pooled - value for value in values]
    share = n * m / (size * (size - 1))
    variance = share * sum([gap * gap for gap in gaps])
    third = share * (n - m) / (size - 2) * sum([gap * gap * gap for gap in gaps]) if size > 2 else 0.0
    step = min([high - low for low, high in itertools.pairwise(distinct)])
    worst = _chance_of_worst(before, after)
    return Stratum(*means, m * pooled - total, variance, third, step, scale, pooled, worst)


def _chance_of_worst(before: Sequence[float], after: Sequence[float]) -> float | None:
    highest = max(after)
    if highest > min(before):
        return None
    tied_before, tied_after = before.count(highest), after.count(highest)
    return math.comb(tied_before + tied_after, tied_after) / math.comb(len(before) + len(after), len(after))


@functools.lru_cache(maxsize=10_000)
def binary_stratum(ones_before: int, before: int, ones_after: int, after: int) -> Stratum:
    return stratum(
        [1.0] * ones_before + [0.0] * (before - ones_before),
        [1.0] * ones_after + [0.0] * (after - ones_after),
    )


def drop_p(strata: Sequence[Stratum], weights: Sequence[float] | None = None) -> float | None:
    """The one-sided p-value of the summed shortfall, or `None` if no eval's values vary.

    The sum's first three moments are exact. Its tail is that of the Pearson type III distribution which has
    them, after a correction for continuity. Rare failures make it too skewed for a normal distribution.
    """
    shortfall = variance = third = steps = 0.0
    for each, weight in zip(strata, weights or itertools.repeat(1.0), strict=False):
        if each.variance:
            shortfall += weight * each.shortfall
            variance += weight**2 * each.variance
            third += weight**3 * each.third_moment
            steps += weight**3 * each.variance * each.step
    if not variance:
        return None
    # The curve fits worst at the very end of the tail, where a small suite lands when all of it breaks.
    if all(each.chance_of_worst is not None for each in strata if each.variance):
        return math.prod(each.chance_of_worst for each in strata if each.chance_of_worst is not None)
    deviation = math.sqrt(variance)
    z = (shortfall - steps / variance / 2) / deviation
    # A light upper tail ends too soon in this family. The normal one errs on the safe side there.
    skew = max(third / variance / deviation, 0.0)
    if skew > 1e-6:
        # Wilson and Hilferty's cube root makes a gamma variable normal.
        z = 6 / skew * (math.cbrt(1 + skew * z / 2) - 1) + skew / 6
    return math.erfc(z / math.sqrt(2)) / 2
