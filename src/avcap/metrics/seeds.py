"""The mean score over training seeds, with intervals and paired tests that count the seeds' variance too."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from statistics import fmean, stdev
from typing import Any

import numpy as np

from avcap.metrics import bootstrap
from avcap.metrics.evaluate import Evaluation
from avcap.metrics.settings import ScoreSettings


def mean_over_seeds(runs: Sequence[Evaluation], system: str, settings: ScoreSettings) -> Evaluation:
    """`runs` are of one system on the same clips. Each bootstrap sample draws both the clips and the seeds anew."""
    if len(runs) == 1:
        return replace(runs[0], system=system)
    resampled = {
        name: resample_seeds(np.stack([x.resampled[name] for x in runs]), settings.seed) for name in runs[0].resampled
    }
    return replace(
        runs[0],
        system=system,
        scores={name: fmean(own) if (own := _scores(runs, name)) else None for name in runs[0].scores},
        intervals={name: bootstrap.interval(draws, settings.confidence) for name, draws in resampled.items()},
        empty_captions=max(run.empty_captions for run in runs),
        resampled=resampled,
    )


def resample_seeds(by_seed: np.ndarray, seed: int) -> np.ndarray:
    """From each seed's bootstrap samples over the clips, (seeds, samples), to samples of their mean.

    All systems draw the same seeds, so a late system stays paired with its members.
    """
    seeds, samples = by_seed.shape
    drawn = np.random.default_rng([seed, seeds]).integers(seeds, size=(seeds, samples))
    mean = by_seed.mean(0)
    # Resampling n values gives (n - 1) / n of their variance, which matters for as few as three.
    widened = mean + sqrt(seeds / (seeds - 1)) * (np.take_along_axis(by_seed, drawn, 0).mean(0) - mean)
    return widened.clip(min=0) if by_seed.min() >= 0 else widened  # most metrics cannot be negative


def spread(runs: Sequence[Evaluation]) -> dict[str, Any]:
    """The columns that summary.csv adds to those of scores.csv: the seeds' number and sample standard deviations."""
    by_metric = {name: _scores(runs, name) for name in runs[0].scores}
    return {"seeds": len(runs)} | {f"{name}_std": stdev(own) if own[1:] else None for name, own in by_metric.items()}


def _scores(runs: Sequence[Evaluation], metric: str) -> list[float]:
    return [score for run in runs if (score := run.scores[metric]) is not None]
