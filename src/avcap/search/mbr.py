"""Minimum Bayes risk (MBR) decoding: of a clip's hypotheses, the one that agrees best with all of them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from avcap.core.errors import UserError
from avcap.formats.outputs import Hypothesis
from avcap.metrics.base import Utility, UtilityContext
from avcap.metrics.catalog import find_utility
from avcap.metrics.cider import Idf
from avcap.metrics.sentences import Sentences
from avcap.metrics.text import Tokens
from avcap.metrics.tokenizer import tokenize
from avcap.settings.scoring import MbrSettings

MOST_HYPOTHESES = 4000  # distinct ones for a clip; time and memory grow with the square


def make_utility(spec: str, settings: MbrSettings, idf: Callable[[], Idf]) -> Utility:
    """The utility function of the metric that `spec` names. `idf` is called only if that metric needs it."""
    return find_utility(spec).load().utility(UtilityContext(idf, settings.bleu_smoothing))


def idf_of(clips: Iterable[Sequence[str]]) -> Idf:
    idf = Idf.of_clips(clips)
    if idf.clips < 2:
        raise UserError(
            "CIDEr weighs words by how few clips use them, so it needs the captions of at least two clips. "
            "Give it captions of more clips (avcap mbr --idf), or choose another utility."
        )
    return idf


def choose(
    systems: Iterable[tuple[float, Sequence[Hypothesis]]],
    utility: Utility,
    scales: Sequence[float],
    length_normalisation: float = 0.0,
) -> list[str]:
    """One clip's best caption at each of `scales`, from each system's weight and hypotheses.

    Captions with the same tokens are one candidate, spelt as it first appears. Ties go to the more probable, then the
    earlier. An empty caption is chosen only if there is no other.
    """
    captions, sentences, mass = _merge(systems, np.array(scales, float), length_normalisation)
    if len(captions) < 2:
        return (captions or [""]) * len(scales)
    if len(captions) > MOST_HYPOTHESES:
        raise UserError(f"A clip has {len(captions):,} distinct hypotheses; the limit is {MOST_HYPOTHESES:,}.")
    utilities = np.asarray(utility(Sentences(captions, sentences)))
    expected = np.einsum("sr,cr->sc", mass, utilities)  # not a matrix product, since BLAS would start its own threads
    highest = expected.max(axis=1, keepdims=True)
    tied = expected >= highest - 1e-12 * abs(highest)  # so that rounding errors do not break ties
    return [captions[best] for best in np.where(tied, mass, -1).argmax(axis=1)]


def _merge(
    systems: Iterable[tuple[float, Sequence[Hypothesis]]], scales: np.ndarray, length_normalisation: float
) -> tuple[list[str], Sequence[Tokens], np.ndarray]:
    """The distinct captions that have words, their tokens, and their summed probability (scales, captions)."""
    places: dict[tuple[str, ...], int] = {(): 0}  # empty captions are gathered first, to be left out
    captions = [""]
    owners: list[int] = []
    shares = [np.empty((len(scales), 0))]
    for weight, hypotheses in systems:
        if not weight or not hypotheses:
            continue
        lengths = []
        for caption, _ in hypotheses:
            tokens = tuple(tokenize(caption))
            owners.append(places.setdefault(tokens, len(places)))
            lengths.append(len(tokens) + 1.0)  # the end of the sentence has a probability too
            if len(places) > len(captions):
                captions.append(caption)
        logprobs = np.array([logprob for _, logprob in hypotheses]) / np.array(lengths) ** length_normalisation
        shares.append(weight * posterior(logprobs, scales))
    mass = np.zeros((len(scales), len(captions)))
    np.add.at(mass.T, owners, np.hstack(shares).T)
    return captions[1:], list(places)[1:], mass[:, 1:]


def posterior(logprobs: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The softmax of `logprobs` times each scale, as (scales, hypotheses). An impossible hypothesis gets nothing."""
    possible = np.isfinite(logprobs)
    if not possible.any():
        return np.zeros((len(scales), len(logprobs)))
    below_best = np.where(possible, logprobs - logprobs.max(), 0)
    odds = np.exp(scales[:, None] * below_best) * possible
    return odds / odds.sum(axis=1, keepdims=True)
