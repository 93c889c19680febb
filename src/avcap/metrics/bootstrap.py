"""How much a score owes to the choice of clips: the bootstrap (Koehn, 2004)."""

from collections.abc import Mapping

import numpy as np

from avcap.metrics.base import Metric

_SAMPLES_AT_ONCE = 50


def resample(
    metrics: Mapping[str, Metric], statistics: Mapping[str, np.ndarray], samples: int, seed: int
) -> dict[str, np.ndarray]:
    """Each metric on `samples` draws of the clips with replacement. The same seed draws the same clips.

    CIDEr keeps the IDF of all the references.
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
    """Two-sided: how often paired resampled differences, once centred on 0, are as large as their mean."""
    mean = differences.mean()
    return float((1 + (abs(differences - mean) >= abs(mean)).sum()) / (1 + len(differences)))
