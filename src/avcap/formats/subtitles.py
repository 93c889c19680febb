"""WebVTT and SRT, in which a caption is always plain text."""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

WORD_JOINER = "\u2060"  # invisible


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    text: str


def webvtt(cues: Iterable[Cue]) -> str:
    blocks = (f"\n{_times(cue, '.')}\n{html.escape(cue.text, quote=False)}\n" for cue in _shown(cues))
    return "WEBVTT\n" + "".join(blocks)


def srt(cues: Iterable[Cue]) -> str:
    return "".join(f"{n}\n{_times(cue, ',')}\n{_defused(cue.text)}\n\n" for n, cue in enumerate(_shown(cues), start=1))


def _shown(cues: Iterable[Cue]) -> list[Cue]:
    """Without control characters, and without empty lines, which would end a cue."""
    tidied = []
    for cue in cues:
        lines = (" ".join(re.sub(r"[\x00-\x1f\x7f]", " ", line).split()) for line in cue.text.split("\n"))
        tidied.append(cue._replace(text="\n".join(filter(None, lines))))
    return [cue for cue in tidied if cue.text]


def _defused(text: str) -> str:
    """SRT has no escapes, and players read HTML's tags and entities in it, and ASS's braces and backslashes."""
    return re.sub(r"<|&(?=[#\w])|\\|-(?=>)", rf"\g<0>{WORD_JOINER}", text).replace("{", "｛").replace("}", "｝")


def _times(cue: Cue, point: str) -> str:
    def stamp(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{point}{milliseconds % 1000:03}"

    return f"{stamp(cue.start)} --> {stamp(cue.end)}"
