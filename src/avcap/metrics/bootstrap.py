"""Confidence intervals and paired significance tests, by bootstrap resampling of the clips (Koehn, 2004)."""

from collections.abc import Mapping

import numpy as np

from avcap.metrics.base import Metric

_SAMPLES_AT_ONCE = 50


def resample(
    metrics: Mapping[str, Metric], statistics: Mapping[str, np.ndarray], samples: int, seed: int
) -> dict[str, np.ndarray]:
    """Each metric's score on `samples` resamplings of the clips, drawn with replacement.

    The same seed draws the same clips, which pairs the samples of two systems. CIDEr's IDF is not recomputed.
    """
    clips = len(next(iter(statistics.values())))
    random = np.random.default_rng(seed)
    scores = {name: np.empty(samples) for name in statistics}
    for start in range(0, samples, _SAMPLES_AT_ONCE):
        draws = random.integers(clips, size=(min(_SAMPLES_AT_ONCE, samples - start), clips))
        times_drawn = np.array([np.bincount(draw, minlength=clips) for draw in draws], float)
        for name, rows in statistics.items():
            scores[name][start : start + len(draws)] = metrics[name].from_statistics(times_drawn @ rows)
    return scores


def interval(resampled: np.ndarray, confidence: float) -> tuple[float, float]:
    low, high = np.quantile(resampled, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


def p_value(differences: np.ndarray) -> float:
    """The two-sided p-value of paired bootstrap differences. Subtracting their mean gives the null distribution."""
    mean = differences.mean()
    return float((1 + (abs(differences - mean) >= abs(mean)).sum()) / (1 + len(differences)))
