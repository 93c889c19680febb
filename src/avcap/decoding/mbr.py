"""Minimum Bayes risk (MBR) decoding: choose the hypothesis with the highest expected score against all of them."""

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

MAX_HYPOTHESES = 4000  # distinct captions for one clip; time and memory are quadratic in this


def make_utility(
    name: str, settings: MbrSettings, idf_captions: Iterable[Sequence[str]] = ()
) -> Callable[[Sequence[Tokens]], np.ndarray]:
    """A metric's utility function, over lists of tokens. Only CIDEr reads `idf_captions`, which has each clip's."""
    utility = find_utility(name).load().utility(UtilityContext(lambda: idf_of(idf_captions), settings.bleu_smoothing))
    return lambda sentences: np.asarray(utility(Sentences.of_tokens(sentences)))


def idf_of(clips: Iterable[Sequence[str]]) -> Idf:
    """CIDEr's document frequencies, from the captions of each clip."""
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
    clip_id: str = "",
) -> list[str]:
    """One clip's best caption at each of `scales`, from each system's weight and hypotheses.

    Captions with the same tokens are merged, and keep the first one's spelling. Ties go to the more probable caption,
    then to the earlier one. An empty caption is chosen only if there is no other. `clip_id` is for the utilities that
    look at the clip.
    """
    captions, tokens, mass = _merge(systems, np.array(scales, float), length_normalisation)
    if len(captions) < 2:
        return (captions or [""]) * len(scales)
    if len(captions) > MAX_HYPOTHESES:
        raise UserError(f"A clip has {len(captions):,} distinct hypotheses; the limit is {MAX_HYPOTHESES:,}.")
    candidates = Sentences(captions, tokens, clip_id)
    expected = np.einsum("sr,cr->sc", mass, np.asarray(utility(candidates)))  # `@` would start BLAS's threads
    highest = expected.max(axis=1, keepdims=True)
    tied = expected >= highest - 1e-12 * abs(highest)  # so that rounding errors do not break ties
    return [captions[best] for best in np.where(tied, mass, -1).argmax(axis=1)]


def _merge(
    systems: Iterable[tuple[float, Sequence[Hypothesis]]], scales: np.ndarray, length_normalisation: float
) -> tuple[list[str], Sequence[Tokens], np.ndarray]:
    """The distinct non-empty captions, their tokens, and their summed probabilities as (scales, captions)."""
    indices: dict[tuple[str, ...], int] = {(): 0}  # index 0 collects the empty captions, and is dropped at the end
    captions = [""]
    merged_into: list[int] = []  # for each hypothesis, the index of its distinct caption
    probabilities = [np.empty((len(scales), 0))]
    for weight, hypotheses in systems:
        if not weight or not hypotheses:
            continue
        lengths = []
        for caption, _ in hypotheses:
            tokens = tuple(tokenize(caption))
            merged_into.append(indices.setdefault(tokens, len(indices)))
            lengths.append(len(tokens) + 1.0)  # the end-of-sentence token has a probability too
            if len(indices) > len(captions):
                captions.append(caption)
        logprobs = np.array([logprob for _, logprob in hypotheses]) / np.array(lengths) ** length_normalisation
        probabilities.append(weight * posterior(logprobs, scales))
    mass = np.zeros((len(scales), len(captions)))
    np.add.at(mass.T, merged_into, np.hstack(probabilities).T)
    return captions[1:], list(indices)[1:], mass[:, 1:]


def posterior(logprobs: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The softmax of `logprobs` times each scale, as (scales, hypotheses). A logprob of -inf gets 0."""
    possible = np.isfinite(logprobs)
    if not possible.any():
        return np.zeros((len(scales), len(logprobs)))
    below_best = np.where(possible, logprobs - logprobs.max(), 0)
    odds = np.exp(scales[:, None] * below_best) * possible
    return odds / odds.sum(axis=1, keepdims=True)
