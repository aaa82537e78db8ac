"""Confidence intervals and significance tests for counts of successful trials."""

import math

SIGNIFICANCE, Z = 0.05, 1.959964


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Returns the Wilson score interval of the chance of success, at 95% confidence."""
    middle = successes + Z**2 / 2
    spread = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    return max((middle - spread) / (trials + Z**2), 0), min((middle + spread) / (trials + Z**2), 1)


def sign_test(wins: int, losses: int) -> float:
    """Returns the two-sided p-value of McNemar's exact test, for two policies on matched starts."""
    tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    return min(2 * tail / 2 ** (wins + losses), 1.0)
