"""A file of subtitles or of text for each media file."""

import hashlib
import os
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from avcap.captioning.files import MediaFile
from avcap.captioning.outputs.base import Finished, Output, Recipe
from avcap.captioning.status import tell
from avcap.core.atomic import atomic_path
from avcap.core.errors import UserError
from avcap.core.fingerprints import file_digest
from avcap.formats.journal import Journal
from avcap.formats.replacing import NOT_OURS, OTHER_SETTINGS, refusal

JOURNAL = ".avcap.journal"


class Sidecars(Output):
    """For each version of a sidecar that it writes, the journal has the settings and the media file."""

    def __init__(self, form: str, targets: Mapping[MediaFile, Path], folder: Path | None, overwrite: bool) -> None:
        """One journal is kept in `folder` or, without one, a journal in each target's folder."""
        super().__init__(form)
        self._targets, self._overwrite = targets, overwrite
        self._folders = {file: folder or target.parent for file, target in targets.items()}
        self._journals = cache(lambda own: Journal(own / JOURNAL))

    def journal(self, file: MediaFile) -> Journal:
        return self._journals(self._folders[file])

    def claim(self, recipe: Recipe) -> dict[MediaFile, str]:
        self._settings = [*recipe, self.form]
        corrected = set(filter(self._is_corrected, self._targets))
        reasons = {file: self._refusal(file) for file in self._targets if file not in corrected}
        refused = {file: reason for file, reason in reasons.items() if reason}
        if len(refused) == len(self._targets):
            raise UserError(next(iter(refused.values())))
        if corrected:
            tell(f"Text files that you have edited stay as they are: {len(corrected)}.")
        for file in self._targets.keys() - refused:
            if file.url or file.path.exists():
                self.journal(file).update({})  # fails now, not after the work, if the folder cannot be written
        return refused

    def write(self, finished: Mapping[MediaFile, Finished]) -> None:
        for file, own in finished.items():
            if self._is_corrected(file):
                continue
            if reason := self._refusal(file):  # the user may have edited it meanwhile
                raise UserError(reason)
            content, target = self.render(own).encode(), self._targets[file]
            origin = [self._settings, file.seen_from(self._folders[file]), file.content]
            # The journal is written first, so that after a kill it recognises both the old file and the new.
            versions = (hashlib.sha256(content).hexdigest(), "last")
            self.journal(file).update({self._key(file, version): origin for version in versions})
            if not target.exists() or target.read_bytes() != content:
                with atomic_path(target) as temporary:
                    temporary.write_bytes(content)

    def _is_corrected(self, file: MediaFile) -> bool:
        """Whether the user has edited the text that these settings gave for this very clip."""
        target, journal = self._targets[file], self.journal(file)
        if self.form != "txt" or self._overwrite or not target.is_file() or not target.stat().st_size:
            return False
        settings, _, content = journal.get(self._key(file, "last")) or (None, None, None)
        is_edited = journal.get(self._key(file, file_digest(target))) is None
        return is_edited and settings == self._settings and content == file.content

    def _refusal(self, file: MediaFile) -> str | None:
        return refusal(self._targets[file], self._overwrite, partial(self._loss, file))

    def _loss(self, file: MediaFile, target: Path) -> str | None:
        origin = self.journal(file).get(self._key(file, file_digest(target)))
        if origin is None or origin[0] != self._settings:
            return NOT_OURS if origin is None else OTHER_SETTINGS
        _, location, content = origin
        is_same_file = location == file.seen_from(self._folders[file]) or content == file.content
        return None if is_same_file else f"holds captions of other files: {location!r}"

    def _key(self, file: MediaFile, version: str) -> str:
        return f"{os.path.relpath(self._targets[file], self._folders[file])} {version}"
