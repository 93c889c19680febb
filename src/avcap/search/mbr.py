"""Minimum Bayes risk (MBR) decoding: of a clip's hypotheses, the one that agrees best with all of them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from avcap.core.errors import UserError
from avcap.formats.outputs import Hypothesis
from avcap.metrics.bleu import bleu_matrix
from avcap.metrics.cider import Idf, cider_matrix
from avcap.metrics.meteor import meteor_matrix
from avcap.metrics.meteor.paraphrases import load_paraphrases
from avcap.metrics.text import Tokens
from avcap.metrics.tokenizer import tokenize
from avcap.settings.scoring import TARGETS, MbrSettings

MOST_HYPOTHESES = 4000  # distinct ones for a clip; time and memory grow with the square

# Scores each sentence (row) against each (column) as its only reference.
AllPairs = Callable[[Sequence[Tokens]], np.ndarray]


def make_utility(name: str, settings: MbrSettings, idf_captions: Iterable[Sequence[str]] = ()) -> AllPairs:
    """`idf_captions` gives the captions of one clip after another. Only CIDEr reads it."""
    if name not in TARGETS:
        raise UserError(f"{name!r} is not a utility: choose from {', '.join(TARGETS)}.")
    if name == "bleu":
        return partial(bleu_matrix, smoothing=settings.bleu_smoothing)
    if name == "meteor":
        load_paraphrases()  # before any threads start
        return meteor_matrix
    return partial(cider_matrix, idf=idf_of(idf_captions))


def idf_of(clips: Iterable[Sequence[str]]) -> Idf:
    idf = Idf.of_clips([tokenize(caption) for caption in captions] for captions in clips)
    if idf.clips < 2:
        raise UserError(
            "CIDEr weighs words by how few clips use them, so it needs the captions of at least two clips. "
            "Give it captions of more clips (avcap mbr --idf), or choose another utility."
        )
    return idf


def choose(
    systems: Iterable[tuple[float, Sequence[Hypothesis]]],
    utility: AllPairs,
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
    expected = np.einsum("sr,cr->sc", mass, utility(sentences))  # not BLAS, which would start threads of its own
    tied = expected >= expected.max(axis=1, keepdims=True) * (1 - 1e-12)  # rounding must not decide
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
