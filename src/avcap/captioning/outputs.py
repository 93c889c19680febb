"""Where captions go. An existing file is replaced only if avcap wrote it, and no edit or caption would be lost."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from avcap.captioning.files import Caption, MediaFile
from avcap.core.atomic import atomic_path
from avcap.core.errors import UserError, some
from avcap.core.file_names import hidden_beside
from avcap.core.fingerprints import Fingerprints, file_digest
from avcap.formats.journal import Journal
from avcap.formats.media_names import SUFFIX_RANKS
from avcap.formats.replacing import NOT_OURS, OTHER_SETTINGS, STANDARD_OUTPUT, refusal
from avcap.formats.spreadsheet import csv_text
from avcap.formats.subtitles import Cue, srt, webvtt

SUBTITLES = {"vtt": webvtt, "srt": srt}
FORMATS = ("jsonl", "csv", *SUBTITLES)
SUBTITLES_JOURNAL = ".avcap.journal"

Finished = Mapping[MediaFile, list[Caption]]


class Output:
    """The base class writes nothing, for callers who only want the captions returned."""

    def __init__(self, form: str, journal: Path | None = None) -> None:
        self.form, self.is_timed, self.journal = form, form in SUBTITLES, Journal(journal)

    def claim(self, recipe: str) -> dict[MediaFile, str]:
        """Called before any work, with a digest of the settings. Returns the files whose output is refused, and why."""
        return {}

    def write(self, finished: Finished) -> None:
        """Takes the files that were finished since the last call."""

    def render(self, captions: Sequence[Caption], header: bool = True) -> bytes:
        if self.is_timed:
            text = SUBTITLES[self.form](Cue(row.start or 0, row.end or 0, row.caption) for row in captions)
        else:
            rows = [
                {k: v for k, v in row._asdict().items() if v is not None} | {"path": str(row.path)} for row in captions
            ]
            lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
            text = csv_text(Caption._fields, rows, header) if self.form == "csv" else "".join(lines)
        return text.encode(errors="backslashreplace")  # a file's name need not be UTF-8


class Printed(Output):
    _has_begun = False

    def write(self, finished: Finished) -> None:
        if captions := [row for rows in finished.values() for row in rows]:
            sys.stdout.write(self.render(captions, header=not self._has_begun).decode())
            sys.stdout.flush()
            self._has_begun = True


class Files(Output):
    """One table for all the media files, or subtitles for each."""

    def __init__(self, form: str, targets: Mapping[MediaFile, Path], journal: Path, overwrite: bool) -> None:
        super().__init__(form, journal)
        self._targets, self._overwrite, self._folder = dict(targets), overwrite, journal.parent
        self._members: dict[Path, list[MediaFile]] = {}
        for file, target in targets.items():
            self._members.setdefault(target, []).append(file)
        self._plans = {target: _plan(files, self._folder) for target, files in self._members.items()}
        self._rendered: dict[MediaFile, bytes] = {}

    def claim(self, recipe: str) -> dict[MediaFile, str]:
        self._recipe = [recipe, self.form]
        refused = {target: reason for target in self._members if (reason := self._refusal(target))}
        if len(refused) == len(self._members):
            raise UserError(next(iter(refused.values())))
        self.journal.update({})  # fails now, not after the work, if the folder cannot be written
        return {file: reason for target, reason in refused.items() for file in self._members[target]}

    def write(self, finished: Finished) -> None:
        self._rendered.update({file: self.render(rows, header=False) for file, rows in finished.items()})
        self.journal.update(
            {f"captioned {os.path.relpath(file.path, self._folder)}": self._content(file) for file in finished}
        )
        for target in dict.fromkeys(self._targets[file] for file in finished):
            if reason := self._refusal(target):  # the user may have edited it meanwhile
                raise UserError(reason)
            header = b"" if self.is_timed else self.render([])
            content = header + b"".join(self._rendered.get(file, b"") for file in self._members[target])
            # The journal is written first, so that after a kill it recognises both the old file and the new.
            fingerprint, (plan, paths) = _digest(content), self._plans[target]
            self.journal.update({plan: paths, self._key(target, fingerprint): [self._recipe, plan]})
            if fingerprint != _fingerprint(target):
                with atomic_path(target) as temporary:
                    temporary.write_bytes(content)

    def _refusal(self, target: Path) -> str | None:
        return refusal(target, self._overwrite, self._loss)

    def _loss(self, target: Path) -> str | None:
        recipe, plan = self.journal.get(self._key(target, file_digest(target))) or (None, "")
        if recipe != self._recipe:
            return NOT_OURS if recipe is None else OTHER_SETTINGS
        others = self._left_out(target, self.journal.get(plan))
        return f"holds captions of other files too: {some(others, 3)}" if others else None

    def _left_out(self, target: Path, earlier: list[str]) -> list[str]:
        """The media files that have captions in `target`, but are not part of this run."""
        gone = set(earlier) - set(self._plans[target][1])
        captioned = {path: content for path in gone if (content := self.journal.get(f"captioned {path}"))}
        # A file that has only been moved or renamed is still among them.
        present = {self._content(file) for file in self._members[target]} if captioned else set()
        return sorted(path for path, content in captioned.items() if content not in present)

    def _content(self, file: MediaFile) -> str:
        return Fingerprints().of(file.path)

    def _key(self, target: Path, fingerprint: str) -> str:
        return f"{os.path.relpath(target, self._folder)} {fingerprint}"


def open_output(output: Path | None, form: str | None, files: Sequence[MediaFile], overwrite: bool) -> Output:
    named = output.suffix[1:].lower() if output and not output.is_dir() else ""
    form = form.lower() if form else named if named in FORMATS else "jsonl"
    if form not in FORMATS:
        raise UserError(f"There is no format {form!r}. Choose {', '.join(FORMATS)}.")
    if output is None:
        return Output(form)
    if named in FORMATS and named != form:
        raise UserError(f"The format is {form}, but {output} is named as {named}.")
    if form in SUBTITLES and len(files) > 1 and (named == form or output == STANDARD_OUTPUT):
        raise UserError(f"Each of the {len(files)} files gets its own subtitles. Name a folder for them with -o.")
    if output == STANDARD_OUTPUT:
        return Printed(form)

    output = output.resolve()  # a link is written through
    if f".{named}" in SUFFIX_RANKS or (output.exists() and any(output == file.path.resolve() for file in files)):
        raise UserError(f"{output} is a media file's name. Change -o.")
    if form not in SUBTITLES:
        if output.is_dir():
            raise UserError(f"{output} is a folder. Name a file to write, or choose --format vtt or srt.")
        return Files(form, dict.fromkeys(files, output), hidden_beside(output, ".journal"), overwrite)
    if named == form:
        return Files(form, {files[0]: output}, output.with_name(SUBTITLES_JOURNAL), overwrite)
    if output.is_file():
        raise UserError(f"{output} is a file. Name a folder for the subtitles.")
    targets = {file: output / f"{file.subtitles}.{form}" for file in files}
    return Files(form, targets, output / SUBTITLES_JOURNAL, overwrite)


def _plan(files: Sequence[MediaFile], folder: Path) -> tuple[str, list[str]]:
    """A key under which the journal stores the list of an output's media files, and that list."""
    paths = [os.path.relpath(file.path, folder) for file in files if os.path.lexists(file.path)]
    return _digest(json.dumps(paths).encode()), paths


def _fingerprint(path: Path) -> str | None:
    """None for a missing or empty file."""
    return file_digest(path) if path.exists() and path.stat().st_size else None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
