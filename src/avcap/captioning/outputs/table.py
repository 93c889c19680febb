"""One table for all the media files. A rerun adds to it, and keeps whatever the user has changed in it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from avcap.captioning.files import MediaFile
from avcap.captioning.outputs.base import Finished, Output, Recipe
from avcap.captioning.outputs.corrections import merged
from avcap.captioning.outputs.table_file import Cells, TableFile, parse_table
from avcap.captioning.status import tell
from avcap.core.atomic import atomic_path
from avcap.core.errors import UserError
from avcap.core.file_names import hidden_beside
from avcap.core.fingerprints import Fingerprints, file_digest
from avcap.formats.documents import Document, read_document
from avcap.formats.journal import Journal
from avcap.formats.replacing import OTHER_SETTINGS, refusal

NOT_WRITTEN_HERE = "exists, and avcap did not write it"


class Written(NamedTuple):
    """The journal's record of one media file's rows, before the user touched them."""

    location: str  # as seen from the table's folder
    content: str
    rows: list[Cells]


class TableOutput(Output):
    def __init__(self, form: str, target: Path, files: Sequence[MediaFile], overwrite: bool) -> None:
        super().__init__(form)
        self._target, self._files, self._overwrite = target, files, overwrite
        self._journal = Journal(hidden_beside(target, ".journal"))
        self._table = self._parsed(Finished([]))
        self._records: list[Written] = []
        self._journalled = 0  # how many of the records the journal has; in it, an empty one ends the list

    def claim(self, recipe: Recipe) -> dict[MediaFile, str]:
        self._recipe, self._digest = recipe, self._digest_on_disk()
        if reason := refusal(self._target, self._overwrite, self._take_over):
            raise UserError(reason)
        self._journal.update({})  # fails now, not after the work, if the folder cannot be written
        self._numbers = self._record_numbers()
        unnamed = set(range(len(self._records))) - set(self._numbers.values())
        owners = zip(self._table.rows, self._owners(), strict=True)
        others = {str(row.get("id")): self._records[n].location for row, n in owners if n in unnamed}
        if others:
            tell(f"{self._target} keeps its rows for {len(set(others.values()))} other files.")
        return {
            file: f"{self._target} already has the id {file.id!r}, for {others[file.id]}. Name both files, or change -o"
            for file in self._files
            if file.id in others and file not in self._numbers
        }

    def write(self, finished: Mapping[MediaFile, Finished]) -> None:
        if not finished:
            return
        if self._digest_on_disk() not in (self._digest, None):  # the user has saved it meanwhile
            self._table = self._read()
        records = {
            file: Written(file.seen_from(self._target.parent), file.content, self._parsed(own).rows)
            for file, own in finished.items()
        }
        if self._merge(records) or self._digest_on_disk() is None:
            self._save()
        # Had these gone first, a kill would make the rows that were never written look deleted by the user.
        numbers = [*map(self._numbers.__getitem__, records), *range(self._journalled, len(self._records))]
        self._journalled = len(self._records)
        self._journal.update({f"rows {n}": [*self._records[n]] for n in numbers} | {f"rows {self._journalled}": None})

    def _take_over(self, target: Path) -> str | None:
        """Reads the table that an earlier run wrote. Otherwise, says why it must be left alone."""
        if earlier := self._journal.get(f"{target.name} {self._digest}"):
            if earlier[0] != [self._recipe.captions, self.form]:
                return OTHER_SETTINGS
            self._upgrade()
            return None
        settings, last_digest = self._journal.get("table") or (None, None)
        if settings != [*self._recipe, self.form]:
            return f"{NOT_WRITTEN_HERE}, or it is an edited table of avcap 0.2" if settings is None else OTHER_SETTINGS
        self._table = self._read()
        if self._table.rows:
            self._records = [Written(*x) for x in takewhile(bool, (self._journal.get(f"rows {n}") for n in count()))]
        self._journalled = len(self._records)
        is_ours = self._digest == last_digest or not self._table.rows or any(n is not None for n in self._owners())
        return None if is_ours else NOT_WRITTEN_HERE

    def _upgrade(self) -> None:
        """An unedited table of release 0.2, with the captions of these same models, gains the new columns."""
        tell(f"{self._target} gains the columns speech and sounds.")
        self._table.rows, by_path = self._read().rows, dict[str, list[Cells]]()
        for row in self._table.rows:
            by_path.setdefault(row["path"], []).append(row)
        for path, rows in by_path.items():
            location = os.path.relpath(path, self._target.parent)
            content = self._journal.get(f"captioned {location}") or Fingerprints().of(path)
            self._records.append(Written(location, content, rows))

    def _record_numbers(self) -> dict[MediaFile, int]:
        """Each file's record: its own, or else that of a file that it was renamed from, or that it has replaced."""
        if not self._records:
            return {}
        folder, fingerprints = self._target.parent, Fingerprints()
        locations = {file: file.seen_from(folder) for file in self._files}
        contents = {file: file.content for file in self._files}
        numbers: dict[MediaFile, int] = {}
        free = dict(enumerate(self._records))

        def match(wanted: Mapping[MediaFile, object], offered: Mapping[object, int]) -> None:
            for file, key in wanted.items():
                if file not in numbers and (number := offered.get(key)) in free:
                    numbers[file] = number
                    del free[number]

        match({x: (locations[x], contents[x]) for x in self._files}, {own[:2]: n for n, own in free.items()})
        # A file that is still where it was has been copied, not renamed.
        match(contents, {x.content: n for n, x in free.items() if fingerprints.of(folder / x.location) != x.content})
        match(locations, {own.location: n for n, own in free.items()})
        return numbers

    def _owners(self) -> list[int | None]:
        """The number of the record that each row belongs to. Paths go first, as spreadsheets alter ids such as 007."""
        paths, ids = ({own.rows[0][name]: n for n, own in enumerate(self._records)} for name in ("path", "id"))
        return [paths.get(str(row.get("path")), ids.get(str(row.get("id")))) for row in self._table.rows]

    def _merge(self, records: Mapping[MediaFile, Written]) -> bool:
        """Takes the new records into the table. Returns whether any differs from the last run's."""
        changed, by_hand = {}, {str(row.get(name)) for row in self._table.rows for name in ("path", "id")}
        owners, new_rows = self._owners(), []
        owned = {str(row.get("id")) for row, n in zip(self._table.rows, owners, strict=True) if n is not None}
        for file, record in records.items():
            number = self._numbers.setdefault(file, len(self._records))
            if number == len(self._records):
                self._records.append(record)
                # The table may have its rows already: from the user's hand, or from a run that was killed just then.
                if record.rows[0]["id"] not in by_hand - owned:
                    new_rows += record.rows
            elif self._records[number].rows != record.rows:
                changed[number], self._records[number] = self._records[number].rows, record
        current: dict[int, list[Cells]] = {number: [] for number in changed}
        for row, owner in zip(self._table.rows, owners, strict=True):
            if owner in current:
                current[owner].append(row)
        updated = {n: merged(changed[n], rows, self._records[n].rows) for n, rows in current.items()}
        rows = []
        for row, owner in zip(self._table.rows, owners, strict=True):
            rows += updated.pop(owner, []) if owner in changed else [row]
        self._table.rows = rows + [row for rest in updated.values() for row in rest] + new_rows
        return bool(changed or new_rows)

    def _save(self) -> None:
        content = self._table.encoded(like=self._target.read_bytes()[:10_000] if self._target.exists() else b"")
        self._digest = hashlib.sha256(content).hexdigest()
        # The journal is written first, so that after a kill it recognises the new table.
        self._journal.update({"table": [[*self._recipe, self.form], self._digest], f"rows {self._journalled}": None})
        with atomic_path(self._target) as temporary:
            temporary.write_bytes(content)

    def _read(self) -> TableFile:
        return parse_table(read_document(self._target), self.form)

    def _parsed(self, finished: Finished) -> TableFile:
        """New rows as they would be read back, so that they compare with those on disk."""
        return parse_table(Document("", self.render(finished)), self.form)

    def _digest_on_disk(self) -> str | None:
        """None for a missing or empty file."""
        return file_digest(self._target) if self._target.is_file() and self._target.stat().st_size else None
