"""Splitting captions into lower-case tokens without punctuation.

`tokenize_english` is pycocoevalcap's Penn Treebank tokenisation. `tokenize` extends it to every script, and is the
same for ASCII text.
"""

import re
import unicodedata

from avcap.core.errors import UserError
from avcap.metrics import scripts, treebank

MAX_CHARACTERS = 10_000

_PLAIN_CAPTION = re.compile(r"[A-Za-z ]*")
_PLAIN_WORD = re.compile(r"[A-Za-z]+(?=,? )")
_SPLIT_WORDS = frozenset({"cannot", "gonna", "wanna", "gotta", "lemme", "gimme"})  # two tokens each
_ABBREVIATIONS = frozenset(
    f"{treebank.FINAL_ABBREVIATIONS}|{treebank.STATES_IF_CAPITALISED}|{treebank.TITLES}".split("|")
)
# pycocoevalcap also lists brackets, but as -LRB- and so on, which never match its lower-case tokens. So brackets stay.
_PUNCTUATION = frozenset({"", "''", "'", "``", "`", "?", "!"})
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_SIGNS = {"¢": "cents", "£": "#", "&lt;": "<", "&gt;": ">"} | dict.fromkeys("€¤₠\x80", "$")
_FRACTIONS = {"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"}
_SPELLINGS = _BRACKETS | _SIGNS | _FRACTIONS
_ASCII_QUOTES = str.maketrans(
    dict.fromkeys("‘‛‹\x91", "`")
    | dict.fromkeys("’›\x92", "'")
    | dict.fromkeys("“«\x93", "``")
    | dict.fromkeys("”»\x94", "''")
)
_QUOTES_OR_CLITIC = re.compile(r"[`']+|'(?:[smd]|re|ve|ll)|n['`]t")
_PARENTHESES = str.maketrans({"(": "-lrb-", ")": "-rrb-"})


def tokenize(caption: str) -> list[str]:
    """The tokens of a caption in any language. Where a script has no spaces, each character is a token."""
    if caption.isascii():
        return tokenize_english(caption)
    _check_length(caption)
    tokens = []
    for latin_text, token in scripts.split_non_latin(scripts.fold(caption)):
        tokens += tokenize_english(latin_text) if latin_text.strip() else []
        tokens += [token.lower()] if token else []
    return tokens


def tokenize_english(caption: str) -> list[str]:
    """The tokens that pycocoevalcap gives for the caption in composed (NFC) form. Line breaks count as spaces."""
    _check_length(caption)
    body = caption.removesuffix(".")
    if _PLAIN_CAPTION.fullmatch(body):  # a shortcut for most captions, which are only letters and spaces
        words = body.lower().split()
        abbreviated = body != caption and words and (len(words[-1]) == 1 or words[-1] in _ABBREVIATIONS)
        if not abbreviated and _SPLIT_WORDS.isdisjoint(words):
            return words
    return _scan(" ".join(unicodedata.normalize("NFC", caption).splitlines()) + "\n")


def _check_length(caption: str) -> None:
    if len(caption) > MAX_CHARACTERS:
        raise UserError(f"The caption that begins {caption[:40]!r} is over {MAX_CHARACTERS:,} characters long.")


def _scan(text: str) -> list[str]:
    tokens = []
    start = 0
    while start < len(text):
        if text[start].isspace():
            start += 1
            continue
        plain = _PLAIN_WORD.match(text, start)
        if plain and plain[0].lower() not in _SPLIT_WORDS:
            end, token = plain.end(), plain[0].lower()
        else:
            end, kept = _longest_token(text, start)
            token = _spell(text[start:end].lower()) if kept else ""
        if token not in _PUNCTUATION:
            tokens.append(token)
        start = end
    return tokens


def _longest_token(text: str, start: int) -> tuple[int, bool]:
    """Where the token at `start` ends, and whether it is kept. A character that begins no token is dropped."""
    reach, end, kept = start, start + 1, False
    for pattern, keeps in treebank.token_patterns():
        match = pattern.match(text, start)
        if match and match.end() > reach:
            reach, kept = match.end(), keeps
            end = match.start("next") if match.lastgroup else reach
    return end, kept


def _spell(token: str) -> str:
    """The Treebank's spelling of `token`, such as -lrb- for an opening parenthesis."""
    if token in _SPELLINGS:
        return _SPELLINGS[token]
    straight = token.replace("&apos;", "'").translate(_ASCII_QUOTES)
    if _QUOTES_OR_CLITIC.fullmatch(straight):
        return straight
    return token.translate(_PARENTHESES).replace("&amp;", "&").replace("\xad", "").replace(" ", "\xa0")
