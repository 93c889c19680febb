"""Which header of a table, or key of a JSON record, holds each standard column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from avcap.core.errors import UserError, did_you_mean
from avcap.formats.public_sets import recognise

# The headers accepted for each standard column, as plain names (see `plain_name`), in order of preference.
HEADERS: Mapping[str, tuple[str, ...]] = {
    "id": ("clipid", "videoid", "imageid", "id", "clip", "video", "image", "filename", "file", "name"),
    "caption": ("caption", "captions", "description", "sentence", "text", "reference"),
    "path": ("path", "filepath", "videopath", "filename", "file"),
    "url": ("url", "link", "videourl"),
    "start": ("start", "starttime", "starts", "startsec", "startseconds"),
    "end": ("end", "endtime", "ends", "endsec", "endseconds"),
    "spans": ("timestamps", "timestamp", "segment"),  # only cells that hold a list count
    "split": ("split", "subset", "set"),
    "audio": ("audio", "audiopath", "audiourl"),
    "group": ("group",),
    "source": ("sourcevideo", "sourcevideoid", "videoid", "youtubeid", "ytid", "videoname", "video"),
    "tags": ("tags", "tag", "keywords"),
    "language": ("language",),
    "prediction": (),  # a system's caption; output_fields.py has its usual headers
}


def plain_name(header: str) -> str:
    """Lower-case, without spaces or punctuation: `Video ID` and `video_id` both give `videoid`."""
    return re.sub(r"[\W_]", "", header.casefold())


class Columns:
    """Finds the standard columns among plain headers.

    A header that the user has `named` comes first, then that of a public data set, then the usual ones. One object
    may serve several files, and each file that lacks a named header falls back to the usual ones.
    """

    def __init__(self, named: Mapping[str, str] | None = None) -> None:
        self.named = dict(named or {})
        for column, header in self.named.items():
            if column not in HEADERS:
                hint = did_you_mean(column, HEADERS) or f" Choose from {', '.join(HEADERS)}."
                raise UserError(f"{column!r} is not a column that avcap reads.{hint}")
            if not plain_name(header):
                raise UserError(f"The header for the column {column!r} needs a letter or a digit.")
        self._plain = {column: plain_name(header) for column, header in self.named.items()}
        self.found: set[str] = set()  # the named columns that some file has had

    @classmethod
    def parse(cls, options: Iterable[str] | None) -> Self:
        """From the values of --columns, each of the form `id=videoid,caption=name`."""
        pairs = [pair.partition("=") for option in options or () for pair in option.split(",")]
        named = {column.strip(): header.strip() for column, _, header in pairs}
        if len(named) < len(pairs) or not all(equals for _, equals, _ in pairs):
            raise UserError("--columns takes one COLUMN=HEADER for each column, as in id=videoid,caption=name.")
        return cls(named)

    def named_in(self, names: Sequence[str]) -> dict[str, int]:
        """The positions of the named columns. A named caption may be a numbered series, of which this is the first."""
        found = {column: names.index(header) for column, header in self._plain.items() if header in names}
        if "caption" in self._plain and (series := _series(self._plain["caption"], names)):
            found.setdefault("caption", series[0])
        self.found |= found.keys()
        return found

    def find(self, names: Sequence[str], id_header: str = "") -> dict[str, int]:
        """The position of each standard column. `id_header` beats the other usual headers for the id."""
        preferred = {"id": id_header} | dict(recognise(names).columns)
        chosen = {column: names.index(header) for column, header in preferred.items() if header and header in names}
        chosen |= self.named_in(names)
        taken = {position for column, position in chosen.items() if column != "id"}  # the id may be the path too
        found: dict[str, int] = {}
        for column, headers in HEADERS.items():
            usual = [at for header in headers if header in names and (at := names.index(header)) not in taken]
            usual = [at for at in usual if column != "source" or at != found.get("id")]
            if column in chosen or usual:
                found[column] = chosen[column] if column in chosen else usual[0]
        return found

    def find_captions(self, names: Sequence[str]) -> list[int]:
        """The positions of the caption columns: one, or a numbered series such as caption_1, caption_2."""
        named = self.named_in(names)
        if "caption" in named:
            header = self._plain["caption"]
            return [named["caption"]] if header in names else _series(header, names)
        for header in (recognise(names).columns.get("caption", ""), *HEADERS["caption"]):
            if header and (series := [at for at in _series(header, names) if at not in named.values()]):
                return series
        return []

    def check_all_found(self) -> None:
        """Call it once every file is read, so that a misspelt header cannot pass unnoticed."""
        for column, header in self.named.items():
            if column not in self.found:
                raise UserError(f"No file has the header {header!r}, which you named for the column {column!r}.")


def _series(header: str, names: Sequence[str]) -> list[int]:
    return [
        at for at, name in enumerate(names) if name.startswith(header) and not name[len(header) :].strip("0123456789")
    ]
