"""Rearranging padded batches, so that little work is spent on the padding."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from avcap.kernels.linear import COARSE, pad_rows, working_dtype
from avcap.kernels.probe import is_tuned

QUERY_MULTIPLE = 4  # limits the number of distinct shapes, as `pad_rows` does


def map_frames(
    layer: Callable[[Tensor], Tensor], standardise: Callable[..., Tensor], x: Tensor, lengths: Tensor
) -> Tensor:
    """layer(standardise(x, lengths > 0)), for functions that treat each frame of (clips, time, width) separately."""
    if not is_tuned(x):  # on a GPU, counting the real frames would force a synchronisation
        return layer(standardise(x, lengths > 0).to(working_dtype(x)))
    # Row 0 is a zero vector that stands for all the padding. The real frames follow it.
    is_real = (torch.arange(x.shape[1]) < lengths[:, None]).flatten()
    frames = x.flatten(0, 1).index_select(0, pad_rows(pad(is_real.nonzero()[:, 0], (1, 0)), COARSE))
    (frames,) = standardise(frames[None], torch.tensor([True]))
    frames[0] = 0
    return layer(frames.to(working_dtype(x))).index_select(0, is_real.cumsum(0) * is_real).unflatten(0, x.shape[:2])


class WordPacking:
    """Concatenates the words of each clip's captions, so that they can attend to the clip as one row of queries."""

    def __init__(self, is_word: Tensor, clips: Tensor, device: torch.device) -> None:
        """`is_word` is (captions, positions). `clips` gives each caption's clip, in ascending order."""
        caption, position = is_word.nonzero(as_tuple=True)
        self.lengths, clip = is_word.sum(1), clips[caption]
        query = torch.arange(len(clip)) - torch.searchsorted(clip, clip)
        self._shape = int(clips[-1]) + 1, (int(query.max()) // QUERY_MULTIPLE + 1) * QUERY_MULTIPLE
        self._sources = (caption * is_word.shape[1] + position).to(device, non_blocking=True)
        self._targets = (clip * self._shape[1] + query).to(device, non_blocking=True)

    def words(self, x: Tensor) -> Tensor:
        """(captions, positions, ...) -> (words, ...)"""
        return x.flatten(0, 1).index_select(0, self._sources)

    def pack(self, x: Tensor) -> Tensor:
        """(captions, positions, width) -> (clips, queries, width)"""
        queries = x.new_zeros(*self._shape, x.shape[-1])
        return queries.flatten(0, 1).index_copy(0, self._targets, self.words(x)).view_as(queries)

    def unpack(self, x: Tensor) -> Tensor:
        """(clips, queries, width) -> (words, width)"""
        return x.flatten(0, 1).index_select(0, self._targets)
