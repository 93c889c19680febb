"""The default limits on a caption's length, which follow the training captions where those are long."""

from collections.abc import Iterable
from math import ceil
from typing import Any

from avcap.core.clips import Dataset
from avcap.metrics.scripts import count_words
from avcap.settings.captioner import MOST_SEARCHED_WORDS, SearchSettings, TrainingSettings

USUAL_SHARE = 0.95  # the usual length is this quantile, so that a few outliers do not count
SEARCH_MARGIN, TRAINING_MARGIN = 1.1, 1.5
MOST_CLIPS = 5000  # a sample of about this size is measured


def length_limits(datasets: Iterable[Dataset]) -> dict[str, Any]:
    """Defaults for `max_words`, which the user's own settings override."""
    usual = max(map(_usual_length, datasets))
    searched = max(SearchSettings().max_words, ceil(SEARCH_MARGIN * usual))
    return {
        "training": {"max_words": max(TrainingSettings().max_words, ceil(TRAINING_MARGIN * usual))},
        "search": {"max_words": min(MOST_SEARCHED_WORDS, searched)},
    }


def _usual_length(dataset: Dataset) -> int:
    ids = sorted(clip.id for clip in dataset.clips if clip.split == "train")
    lengths = sorted(count_words(text) for i in ids[:: len(ids) // MOST_CLIPS + 1] for text in dataset.captions[i])
    return lengths[int(USUAL_SHARE * len(lengths))] if lengths else 0
