"""Whether captions are in English, which decides how they are tokenised for scoring and whether METEOR applies."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from avcap.metrics.catalog import NamedMetric
from avcap.metrics.meteor.resources import function_words
from avcap.metrics.meteor.words import synsets_of
from avcap.metrics.scripts import is_non_latin
from avcap.metrics.tokenizer import tokenize, tokenize_english

SAMPLED_CLIPS, SAMPLED_CAPTIONS = 100, 5  # the second is for each clip
MAX_NON_LATIN_SHARE = 0.1
ENGLISH_FUNCTION_SHARE = 0.3  # English captions have about 0.45, and those in related languages under 0.15
MIN_UNKNOWN_WORDS = 3  # fewer may be names or slips

log = logging.getLogger(__name__)


class Tokenizer(NamedTuple):
    name: str  # as signatures record it
    split: Callable[[str], list[str]]


ENGLISH = Tokenizer("ptb-3.4.1", tokenize_english)
ANY_LANGUAGE = Tokenizer("unicode-1", tokenize)


def choose_tokenizer(setting: str, references: Mapping[str, Sequence[str]]) -> Tokenizer:
    """One for all captions, so that English with a few foreign words still scores as it does in pycocoevalcap."""
    return ENGLISH if setting == "ptb" or (setting == "auto" and is_english(references)) else ANY_LANGUAGE


def warn_if_english_only(metrics: Iterable[NamedMetric]) -> None:
    """For choosing among captions that are not English, where such a metric still works, though poorly."""
    for metric in metrics:
        if metric.english_only:
            log.warning("%s is made for English, but these captions are not. Prefer CIDEr.", metric.title)


def is_english(captions: Mapping[str, Sequence[str]]) -> bool:
    """Judged on a sample of the clips, by METEOR's English word lists. Too little text to tell counts as English."""
    clips = sorted(captions)[:: len(captions) // SAMPLED_CLIPS + 1]
    sample = (caption for clip in clips for caption in sorted(captions[clip])[:SAMPLED_CAPTIONS])
    words = [token for caption in sample for token in tokenize(caption) if token.isalpha() or is_non_latin(token)]
    if sum(map(is_non_latin, words)) > MAX_NON_LATIN_SHARE * len(words):
        return False
    content = [word for word in words if word not in function_words()]
    if len(content) <= (1 - ENGLISH_FUNCTION_SHARE) * len(words):
        return True  # the usual case, which need not wait for WordNet to load
    unknown = [word for word in content if not synsets_of(word)]
    # WordNet lists so many abbreviations, such as "la" and "un", that knowing a short word is no sign of English.
    short_and_known = sum(len(word) <= 3 for word in content) - sum(len(word) <= 3 for word in unknown)
    return len(set(unknown)) < MIN_UNKNOWN_WORDS or len(unknown) <= (len(words) - short_and_known) / 2
