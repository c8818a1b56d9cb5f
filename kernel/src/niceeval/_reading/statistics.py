"""Statistics over evals, written once for the console, the summary and the viewer."""

import math
from collections.abc import Sequence

_Z95 = 1.959963984540054


def pass_at_k(attempts: int, passes: int, k: int) -> float:
    """The chance that at least one of k attempts passes."""
    return 1 - math.comb(attempts - passes, k) / math.comb(attempts, k)


def pass_hat_k(attempts: int, passes: int, k: int) -> float:
    """The chance that all of k attempts pass."""
    return math.comb(passes, k) / math.comb(attempts, k)


def mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def standard_error(values: Sequence[float]) -> float | None:
    n = len(values)
    if n < 2:
        return None
    centre = math.fsum(values) / n
    return math.sqrt(math.fsum([(value - centre) * (value - centre) for value in values]) / (n - 1) / n)


def rate_interval(rates: Sequence[float]) -> tuple[float, float] | None:
    """Wilson's 95% interval for the mean of per-eval pass rates, with an eval as one observation."""
    n = len(rates)
    if not n:
        return None
    rate, pull = math.fsum(rates) / n, _Z95**2 / n
    centre = (rate + pull / 2) / (1 + pull)
    half = _Z95 * math.sqrt(rate * (1 - rate) / n + pull / (4 * n)) / (1 + pull)
    return 0.0 if rate == 0 else centre - half, 1.0 if rate == 1 else centre + half


def percentile(ordered: Sequence[float], share: float) -> float:
    """Linear interpolation in sorted values."""
    position = (len(ordered) - 1) * share
    low, high = math.floor(position), math.ceil(position)
    return ordered[low] + (ordered[high] - ordered[low]) * (position - low)
