"""What tokenising needs to know about writing systems, from Unicode's character properties."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regex import Pattern

# Letters of the scripts that put no spaces between words. Line_Break=SA is Thai, Lao, Khmer, Burmese and their kin.
# Tibetan's syllable separator counts as a letter, so that generated captions keep it.
_UNSPACED = (
    r"[[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Bopomofo}\p{Yi}\p{Tibetan}\p{Javanese}\p{Balinese}"
    r"\p{Line_Break=SA}]&&[\p{L}\p{Nl}]]\N{TIBETAN MARK INTERSYLLABIC TSHEG}]"
)
_WORD_PART = rf"[[\p{{L}}\p{{M}}\p{{Nd}}\u200c\u200d]--{_UNSPACED}]+"  # Persian and Indic words contain the joiners
_CHARACTER = rf"{_UNSPACED}\p{{M}}*"  # with its vowel signs and tone marks
_CHARACTER_OR_WORD = rf"{_CHARACTER}|{_WORD_PART}(?:['-]{_WORD_PART})*"
_NON_LATIN = rf"[[\p{{L}}--\p{{Latin}}--\p{{Common}}]{_UNSPACED}]"
_PUNCTUATION = rf"[\p{{P}}--\p{{ASCII}}--{_UNSPACED}]"
# Ligatures, Arabic presentation forms, and full-width and half-width letters. NFKC of all the text would do harm: it
# splits a Thai vowel in two, and turns "1½" into "11/2".
_PRESENTATION_FORMS = r"[\ufb00-\ufdff\ufe70-\ufefc\uff00-\uffef]+"
# Apostrophes, hyphens, and the Turkish İ, which Python would lower to two characters. The deleted characters stand
# inside words: the soft hyphen, Arabic's tatweel and Hebrew's gershayim.
_PLAIN_FORMS = str.maketrans("’ʼ׳\u2010\u2011İ", "'''--I", "\xad\u0640\u05f4")


@cache
def _compiled(pattern: str) -> "Pattern[str]":
    import regex  # only here, since ASCII captions never need it

    return regex.compile(pattern, regex.V1)


def fold(text: str) -> str:
    """`text` without its non-ASCII punctuation, and with one spelling for characters that have several."""
    text = _compiled(_PUNCTUATION).sub(" ", unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS))
    text = _compiled(_PRESENTATION_FORMS).sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", text)


def split_non_latin(text: str) -> Iterator[tuple[str, str | None]]:
    """Each token of a non-Latin script, with the text that precedes it. The rest of the text comes last, with None."""
    start = 0
    for match in _compiled(_CHARACTER_OR_WORD).finditer(text):
        if is_non_latin(match[0]):
            yield text[start : match.start()], match[0]
            start = match.end()
    yield text[start:], None


def is_non_latin(word: str) -> bool:
    return not word.isascii() and bool(_compiled(_NON_LATIN).search(word))


def count_words(text: str) -> int:
    """Quick, and close to the number of tokens: the words between spaces, but characters in unspaced scripts."""
    if text.isascii() or not _compiled(_CHARACTER).search(text):
        return len(text.split())
    return len(_compiled(_CHARACTER).sub(" x ", fold(text)).split())


def has_unspaced_words(tokens: Sequence[str]) -> bool:
    """Whether any token is several characters of an unspaced script, which `tokenize` never gives."""
    return any(not token.isascii() and len(_compiled(_CHARACTER).findall(token)) > 1 for token in tokens)


def join_tokens(tokens: Sequence[str]) -> str:
    """Tokens as a sentence, with no space on either side of a character of an unspaced script."""
    text = " ".join(tokens)
    return text if text.isascii() else _compiled(f" ?({_CHARACTER}) ?").sub(r"\1", text)


def split_joined(text: str) -> list[str]:
    """The inverse of `join_tokens`."""
    if text.isascii():
        return text.split(" ")
    return [token for token in _compiled(_CHARACTER).sub(r" \g<0> ", text).split(" ") if token]
