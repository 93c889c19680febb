"""The tag filter for sound descriptions, in which sentences without a tag tend to be about microphones or licences."""

import re
from collections.abc import Iterable

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def tagged_sentences(descriptions: Iterable[str], tags: Iterable[str]) -> list[str]:
    """The sentences that contain a tag as whole words. Case is ignored, and `door-slam` matches 'door slam'."""
    phrases = [phrase for phrase in map(_words, tags) if phrase.strip()]
    sentences = (sentence.strip() for text in descriptions for sentence in _SENTENCE_END.split(text))
    return [sentence for sentence in sentences if any(map(_words(sentence).__contains__, phrases))]


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])
