"""The English (Porter2) stemmer as in METEOR 1.5. Current Snowball releases stem some words differently."""

import re
from collections.abc import Mapping

_IRREGULAR = {
    **{word: word for word in ("sky", "news", "howe", "atlas", "cosmos", "bias", "andes")},
    **{"skis": "ski", "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie", "idly": "idl"},
    **{"gently": "gentl", "ugly": "ugli", "early": "earli", "only": "onli", "singly": "singl"},
}
_NOT_INFLECTED = frozenset({"inning", "outing", "canning", "herring", "earring", "proceed", "exceed", "succeed"})
_STEP_2 = {
    **{"tional": "tion", "enci": "ence", "anci": "ance", "abli": "able", "entli": "ent", "izer": "ize"},
    **{"ization": "ize", "ational": "ate", "ation": "ate", "ator": "ate", "alism": "al", "aliti": "al", "alli": "al"},
    **{"fulness": "ful", "ousli": "ous", "ousness": "ous", "iveness": "ive", "iviti": "ive", "biliti": "ble"},
    **{"bli": "ble", "ogi": "og", "fulli": "ful", "lessli": "less", "li": ""},
}
_STEP_3 = {
    **{"tional": "tion", "ational": "ate", "alize": "al", "icate": "ic", "iciti": "ic", "ical": "ic"},
    **{"ful": "", "ness": "", "ative": ""},
}
_STEP_4 = dict.fromkeys(
    re.split(" ", "al ance ence er ic able ible ant ement ment ent ism ate iti ous ive ize ion"), ""
)
_ONLY_AFTER = {"ogi": "l", "li": "cdeghkmnrt", "ion": "st"}

_CONSONANT_Y = re.compile("(^|[aeiouy])y")
_VOWEL = re.compile("[aeiouy]")
_REGIONS = re.compile("(gener|commun|arsen|.*?[aeiouy][^aeiouy]|.*)(.*?[aeiouy][^aeiouy]|.*)")
_SHORT_SYLLABLE = re.compile("(?:[^aeiouy][aeiouy][^aeiouywxY]|^[aeiouy][^aeiouy])$")
_VERB_ENDING = re.compile("(?:eed|ed|ing)(?:ly)?$")
_DOUBLES = tuple(2 * letter for letter in "bdfgmnprt")


def stem(word: str) -> str:
    if word in _IRREGULAR or len(word) < 3:
        return _IRREGULAR.get(word, word)
    word = word.removeprefix("'")
    if "y" in word:
        word = _CONSONANT_Y.sub(r"\1Y", word)
    regions = _REGIONS.match(word)
    assert regions  # it matches anything
    r1, r2 = regions.end(1), regions.end(2)
    word = _strip_plural(word.removesuffix("'").removesuffix("'s"))
    if word not in _NOT_INFLECTED:
        word = _strip_verb_ending(word, r1)
        if len(word) > 2 and word[-1] in "yY" and not _VOWEL.match(word[-2]):
            word = word[:-1] + "i"
        word = _replace_suffix(word, _STEP_2, r1)
        word = _replace_suffix(word, _STEP_3, r2 if word.endswith("ative") else r1)
        word = _replace_suffix(word, _STEP_4, r2)
        word = _strip_last_letter(word, r1, r2)
    return word.replace("Y", "y")


def _strip_plural(word: str) -> str:
    if word.endswith("sses"):
        return word[:-2]
    if word.endswith(("ied", "ies")):
        return word[:-2] if len(word) > 4 else word[:-1]
    if word.endswith("s") and not word.endswith(("us", "ss")) and _VOWEL.search(word[:-2]):
        return word[:-1]
    return word


def _strip_verb_ending(word: str, r1: int) -> str:
    ending = _VERB_ENDING.search(word)
    if not ending:
        return word
    base = word[: ending.start()]
    if ending[0].startswith("eed"):
        return base + "ee" if len(base) >= r1 else word
    if not _VOWEL.search(base):
        return word
    if base.endswith(_DOUBLES):
        return base[:-1]
    if base.endswith(("at", "bl", "iz")) or (len(base) == r1 and _SHORT_SYLLABLE.search(base)):
        return base + "e"
    return base


def _replace_suffix(word: str, replacements: Mapping[str, str], region: int) -> str:
    """Only the longest listed suffix is considered, and only if it lies within the region."""
    for start in range(max(len(word) - 7, 0), len(word) - 1):
        if (suffix := word[start:]) in replacements:
            allowed = start >= region and (suffix not in _ONLY_AFTER or word[start - 1] in _ONLY_AFTER[suffix])
            return word[:start] + replacements[suffix] if allowed else word
    return word


def _strip_last_letter(word: str, r1: int, r2: int) -> str:
    base = word[:-1]
    if word.endswith("e") and (len(base) >= r2 or (len(base) >= r1 and not _SHORT_SYLLABLE.search(base))):
        return base
    return base if word.endswith("ll") and len(base) >= r2 else word
