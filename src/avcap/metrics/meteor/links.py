"""Links: the pairs of words or phrases in a clip's sentences that match. They are found once for all sentence pairs."""

from typing import NamedTuple

import numpy as np

from avcap.core.compiled import kernel, subroutine
from avcap.metrics.hashing import extend_key, find_key
from avcap.metrics.meteor.paraphrases import LONGEST_PHRASE, Paraphrases
from avcap.metrics.meteor.words import Words

# Kinds of match, in the order that the search tries them. Paraphrases are looked up from both sides,
# because their table is not symmetric.
EXACT, STEM, SYNONYM, PARAPHRASE_OF_REFERENCE, PARAPHRASE_OF_CAPTION = range(5)


class Links(NamedTuple):
    """Each distinct phrase has a number. The links of a caption's phrase p form a linked list, from rows[heads[p]]."""

    phrases: np.ndarray  # [token of the clip, length - 1]: the phrase that starts there, or -1
    heads: np.ndarray
    rows: np.ndarray  # columns: next row or -1, the reference's phrase, kind of match, rank in the paraphrase table


@kernel
def find_links(text: Words, table: Paraphrases, first: int, captions_end: int, last: int) -> Links:
    """Links among the sentences from `first` up to `last`. Those before `captions_end` are captions."""
    tokens = text.words[text.starts[first] : text.starts[last]]
    phrases, keys, slots = _number_phrases(text.keys[tokens], text.starts[first : last + 1] - text.starts[first])
    caption_tokens = text.starts[captions_end] - text.starts[first]
    # Phrases are numbered as they first appear, so those of captions come first.
    caption_phrases = 0
    word_of = np.full(len(keys), -1)
    for token in range(len(tokens)):
        word_of[phrases[token, 0]] = tokens[token]
        for phrase in phrases[token]:
            if token < caption_tokens:
                caption_phrases = max(caption_phrases, phrase + 1)

    links = [(0, 0, 0, 0)][:0]  # empty, but numba must know its type
    single_words = [phrase for phrase in range(len(keys)) if word_of[phrase] >= 0]
    for phrase in range(len(keys)):
        if phrase < caption_phrases and word_of[phrase] >= 0:
            _link_word(text, word_of, single_words, phrase, links)
        source = find_key(table.sources, keys[phrase], 0, len(table.sources) - 1)
        if table.sources[source] == keys[phrase]:
            for place in range(table.lasts[source] - table.firsts[source]):
                other = slots[_slot(slots, keys, table.targets[table.firsts[source] + place])]
                if 0 <= other < caption_phrases:
                    links.append((other, phrase, PARAPHRASE_OF_REFERENCE, place))
                if other >= 0 and phrase < caption_phrases:
                    links.append((phrase, other, PARAPHRASE_OF_CAPTION, 0))

    heads = np.full(len(keys), -1)
    rows = np.empty((len(links), 4), np.int64)
    for row, (phrase, other, kind, place) in enumerate(links):
        rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = heads[phrase], other, kind, place
        heads[phrase] = row
    return Links(phrases, heads, rows)


@subroutine
def _number_phrases(words: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The number of every phrase, the key of each number, and a hash table from keys to numbers."""
    phrases = np.full((len(words), LONGEST_PHRASE), -1)
    keys = np.empty(phrases.size, np.int64)
    size = 64
    while size < 2 * len(keys):
        size *= 2
    slots = np.full(size, -1)
    count = 0
    for sentence in range(len(starts) - 1):
        for token in range(starts[sentence], starts[sentence + 1]):
            key = 0
            for extra in range(min(LONGEST_PHRASE, starts[sentence + 1] - token)):
                key = extend_key(key, words[token + extra])
                slot = _slot(slots, keys, key)
                if slots[slot] < 0:
                    slots[slot], keys[count] = count, key
                    count += 1
                phrases[token, extra] = slots[slot]
    return phrases, keys[:count], slots


@subroutine
def _slot(slots: np.ndarray, keys: np.ndarray, key: int) -> int:
    """The slot that holds `key`, or else the empty slot where it belongs (linear probing)."""
    slot = key & (len(slots) - 1)
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@subroutine
def _link_word(text: Words, word_of: np.ndarray, others: list[int], phrase: int, links: list[tuple]) -> None:
    """Link a single word to those of `others` that it matches. One pair can match both by stem and as synonyms."""
    word, synsets, starts = word_of[phrase], text.synsets, text.synset_starts
    for other in others:
        if text.codes[word] == text.codes[word_of[other]]:
            links.append((phrase, other, EXACT, 0))
            continue
        if text.stem_codes[word] == text.stem_codes[word_of[other]]:
            links.append((phrase, other, STEM, 0))
        mine, theirs = starts[word], starts[word_of[other]]
        while mine < starts[word + 1] and theirs < starts[word_of[other] + 1]:
            gap = synsets[mine] - synsets[theirs]
            if gap == 0:
                links.append((phrase, other, SYNONYM, 0))
                break
            mine, theirs = mine + (gap < 0), theirs + (gap > 0)
