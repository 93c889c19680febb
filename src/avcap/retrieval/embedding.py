"""Embedding groups of captions in the same space as an encoder's features."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array

from avcap.core.keys import digest
from avcap.encoders.text_encoders import clip_tower, siglip_tower
from avcap.encoders.xclip import XClip
from avcap.metrics.text import offsets
from avcap.metrics.tokenizer import tokenize
from avcap.retrieval.dual_encoders import Aligned, is_estimated, tower_folder
from avcap.settings.hardware import Hardware
from avcap.settings.texts import TextSettings

RIDGE = 0.2
WORDS_WEIGHT = 0.5  # the scale of the bag-of-words inputs, relative to the guide's unit vector
MAX_WORDS = 4000
ROWS_AT_ONCE = 4096


def embed_groups(
    groups: Sequence[Sequence[str]], encoder: Aligned, settings: TextSettings, hardware: Hardware, resume: Path
) -> np.ndarray:
    """The mean of each group's unit vectors, in float16. Its norm is smaller the more the captions disagree.

    Partial results go to the folder `resume`, which the caller should remove once it has saved the result.
    """
    places = {text: at for at, text in enumerate(dict.fromkeys(text for group in groups for text in group))}
    vectors = _embed(list(places), encoder, settings, hardware, resume)
    means = np.empty((len(groups), vectors.shape[1]), np.float16)
    for mean, group in zip(means, groups, strict=True):
        mean[:] = vectors[[places[text] for text in group]].mean(0, dtype=np.float32)
    return means


def _embed(
    captions: list[str], encoder: Aligned, settings: TextSettings, hardware: Hardware, resume: Path
) -> np.ndarray:
    runtime = hardware.start()

    def embedded(texts: list[str], model: Aligned) -> np.ndarray:
        folder = tower_folder(model.weights, type(model))
        tower = (clip_tower if isinstance(model, XClip) else siglip_tower)(folder, runtime)
        # A hub model's folder is named after its revision.
        name = digest([folder.name, model.weights, model.weights_identity(), hardware.precision, texts])
        return tower(texts, resume / f"{name}.float16")

    if not is_estimated(encoder, len(captions), settings):
        return embedded(captions, encoder)
    # SigLIP's tower is twelve times slower than CLIP's, so it embeds only a sample. The rest are predicted from it.
    guide = embedded(captions, XClip(model="xclip", weights=settings.guide))
    sample = np.random.default_rng(0).permutation(len(captions))[: settings.exact]
    return estimate(captions, guide, sample, embedded([captions[at] for at in sample], encoder))


def estimate(captions: Sequence[str], guide: np.ndarray, sample: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Predict each caption's vector by ridge regression on its words and `guide` vector, fitted on the `sample`."""
    words = _word_counts(captions, sample)

    def inputs(rows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.hstack([guide[rows], words[rows].toarray()], dtype=np.float32))

    x, y = inputs(sample), torch.from_numpy(known).float()
    x_mean, y_mean = x.mean(0), y.mean(0)
    x -= x_mean
    weights = torch.linalg.solve(x.T @ x + RIDGE * torch.eye(x.shape[1]), x.T @ (y - y_mean))
    from_guide, from_words = weights.split([guide.shape[1], words.shape[1]])
    constant = y_mean - x_mean @ weights
    vectors = np.empty((len(captions), known.shape[1]), np.float16)
    for start in range(0, len(captions), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        guided = torch.addmm(constant, torch.from_numpy(guide[rows]).float(), from_guide)
        vectors[rows] = guided.numpy() + words[rows] @ from_words.numpy()
    vectors[sample] = known
    return vectors


def _word_counts(captions: Sequence[str], sample: np.ndarray) -> csr_array:
    """A (captions, words) bag of the words that recur in the sample. Rows are scaled to similar norms."""
    counts = Counter(word for at in sample for word in dict.fromkeys(tokenize(captions[at])))
    columns = {word: at for at, (word, count) in enumerate(counts.most_common(MAX_WORDS)) if count > 1}
    rows = [[columns[word] for word in tokenize(caption) if word in columns] for caption in captions]
    lengths = np.array([len(row) for row in rows])
    values = np.repeat(WORDS_WEIGHT / np.sqrt(lengths + 1), lengths).astype(np.float32)
    places = np.array([column for row in rows for column in row], np.int64)
    return csr_array((values, places, offsets(lengths)), shape=(len(captions), len(columns)))
