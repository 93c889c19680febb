"""Reading a system's features back from their stores."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from avcap.core.clips import Unavailable
from avcap.formats.store import Store
from avcap.models.batch import ClipFeatures


def load_features(
    shards: Sequence[Path], modalities: int, clip_ids: Iterable[str]
) -> tuple[Mapping[str, ClipFeatures], list[int]]:
    """Each clip's features, mapped rather than read, and their widths. `shards` lists one modality after another."""
    features: dict[str, list[np.ndarray | None]] = {clip_id: [] for clip_id in clip_ids}
    widths, count = [], len(shards) // modalities
    for first in range(0, len(shards), count):
        with Store(*shards[first : first + count]) as store:
            widths.append(store[next(iter(features))].shape[1])
            for clip_id, own in features.items():
                try:
                    own.append(store.mapped(clip_id))
                except Unavailable:
                    own.append(None)
    return features, widths
