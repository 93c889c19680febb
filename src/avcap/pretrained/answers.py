"""What a pretrained model answers, and how that becomes a caption."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from avcap.core.clips import Unavailable
from avcap.core.errors import UserError

CUT_MARK = "…"
# A full stop counts only before a space, and not after the number of a list's item, an initial or a title.
_SENTENCE_END = re.compile(
    r"""(?:(?<!\b\d)(?<!\b\d\d)(?<!\b[A-Z])(?<!\b[MD]r)(?<!\bMrs)(?<!\b[Mv]s)(?<!\bSt)\.|[!?])["”')*]*(?=\s)|[。！？]"""
)
# Some chat templates write the opening tag themselves, and an answer that is cut off may lack the closing one.
_REASONING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


class Answer(NamedTuple):
    text: str
    is_cut_off: bool = False  # by the limit on tokens


class Refused(Unavailable):
    """The model will not describe this clip, so asking again is unlikely to help."""

    def __init__(self, reason: str) -> None:
        super().__init__("lost", reason)


class Unanswered(UserError):
    """Some clips of a batch got no caption. It is raised after the captions of the others have been yielded."""

    def __init__(self, causes: Mapping[str, Unavailable]) -> None:
        super().__init__(f"A clip got no caption: {next(iter(causes.values())).reason}")
        self.causes = causes


def caption_of(answer: Answer) -> str:
    """The answer on one line, without the model's reasoning.

    One that was cut off loses its unfinished sentence, unless that is all there is, and ends with CUT_MARK.
    """
    text = " ".join(_REASONING.sub("", answer.text).split())
    if not (text and answer.is_cut_off):
        return text
    ends = [match.end() for match in _SENTENCE_END.finditer(f"{text} ")]
    if not ends:
        whole_words = text.rpartition(" ")[0] or text
        return whole_words.rstrip(",;: ") + CUT_MARK
    # Small models mostly reach the limit by repeating themselves.
    sentences = dict.fromkeys(text[start:end].strip() for start, end in zip([0, *ends], ends, strict=False))
    return " ".join([*sentences, CUT_MARK])


def ends_in_abbreviation(text: str) -> bool:
    """Whether a final full stop follows a title, an initial or a number, so that the sentence may go on."""
    return text.endswith(".") and not _SENTENCE_END.match(f"{text} ", len(text) - 1)


def as_sentence(caption: str) -> str:
    """With a capital and a final stop, which models that were trained on COCO's captions leave out."""
    return caption[:1].upper() + caption[1:] + ("." if caption[-1:].isalnum() else "")
