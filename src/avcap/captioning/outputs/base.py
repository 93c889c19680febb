"""What all outputs share, and the two that write no file."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from avcap.captioning.files import Caption, MediaFile
from avcap.formats.journal import Journal
from avcap.formats.spreadsheet import csv_text
from avcap.formats.subtitles import Cue, srt, webvtt

TABLES = ("jsonl", "csv")
SUBTITLES = {"vtt": webvtt, "srt": srt}
FORMATS = (*TABLES, "txt", *SUBTITLES)


class Recipe(NamedTuple):
    """Digests of the settings. They are kept apart so that a change to one does not repeat the other's work."""

    captions: str
    hearing: str


class Finished(NamedTuple):
    """What one media file gave."""

    rows: Sequence[Caption]
    cues: Sequence[Cue] = ()  # only for subtitles


class Output:
    """The base class writes nothing, for callers who only want the captions returned."""

    def __init__(self, form: str) -> None:
        self.form, self.is_timed, self._journal = form, form in SUBTITLES, Journal(None)

    def journal(self, file: MediaFile) -> Journal:
        """Where the finished work on this file is kept."""
        return self._journal

    def claim(self, recipe: Recipe) -> dict[MediaFile, str]:
        """Called before any work. Returns the files whose output is refused, and why."""
        return {}

    def write(self, finished: Mapping[MediaFile, Finished]) -> None:
        """Takes the files that were finished since the last call."""

    def render(self, finished: Finished, header: bool = True) -> str:
        if self.is_timed:
            text = SUBTITLES[self.form](finished.cues)
        elif self.form == "txt":
            text = "".join(f"{row.caption}\n" for row in finished.rows)
        elif self.form == "csv":
            cells = (_fields(row) | {"sounds": "; ".join(row.sounds)} for row in finished.rows)
            text = csv_text(Caption._fields, cells, header)
        else:
            text = "".join(json.dumps(_fields(row), ensure_ascii=False) + "\n" for row in finished.rows)
        return text.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8


class Printed(Output):
    _has_begun = False

    def write(self, finished: Mapping[MediaFile, Finished]) -> None:
        for own in finished.values():
            sys.stdout.write(self.render(own, header=not self._has_begun))
            self._has_begun = True
        sys.stdout.flush()


def _fields(row: Caption) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if value is not None} | {"path": str(row.path)}
