"""A vector for each group of captions, in the space of an encoder's features."""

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
WORDS_WEIGHT = 0.5  # beside the guide's unit vector
MOST_WORDS = 4000
ROWS_AT_ONCE = 4096


def embed_groups(
    groups: Sequence[Sequence[str]], encoder: Aligned, settings: TextSettings, hardware: Hardware, resume: Path
) -> np.ndarray:
    """The mean of each group's unit vectors, in float16. It is short where the captions disagree.

    Finished work is kept in the folder `resume`, which the caller removes once the result is safe.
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
        # A hub model's folder is named for its revision.
        name = digest([folder.name, model.weights, model.weights_identity(), hardware.precision, texts])
        return tower(texts, resume / f"{name}.float16")

    if not is_estimated(encoder, len(captions), settings):
        return embedded(captions, encoder)
    # SigLIP's tower is twelve times as slow as CLIP's. It reads a sample, and a regression carries that to the rest.
    guide = embedded(captions, XClip(model="xclip", weights=settings.guide))
    sample = np.random.default_rng(0).permutation(len(captions))[: settings.exact]
    return estimate(captions, guide, sample, embedded([captions[at] for at in sample], encoder))


def estimate(captions: Sequence[str], guide: np.ndarray, sample: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each caption's vector, by ridge regression on its words and its `guide` vector. The `sample`'s are `known`."""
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
    """(captions, words), for the words that recur in the sample. Each row is scaled to about one length."""
    counts = Counter(word for at in sample for word in dict.fromkeys(tokenize(captions[at])))
    columns = {word: at for at, (word, count) in enumerate(counts.most_common(MOST_WORDS)) if count > 1}
    rows = [[columns[word] for word in tokenize(caption) if word in columns] for caption in captions]
    lengths = np.array([len(row) for row in rows])
    values = np.repeat(WORDS_WEIGHT / np.sqrt(lengths + 1), lengths).astype(np.float32)
    places = np.array([column for row in rows for column in row], np.int64)
    return csr_array((values, places, offsets(lengths)), shape=(len(captions), len(columns)))
