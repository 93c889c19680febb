"""Assigning clips to train, val and test. A seeded split is used only if the user's files give no split at all."""

import sys
from collections.abc import Collection, Iterable, Mapping
from functools import partial

from avcap.core.clips import SPLITS, Clip, Split
from avcap.core.errors import UserError, some
from avcap.datasets.implied_splits import implied_split
from avcap.datasets.layouts import standard_split
from avcap.datasets.sources import Candidate
from avcap.datasets.splits import seeded_split, seeded_validation
from avcap.download.documents import read_location
from avcap.formats.annotations import Annotations
from avcap.formats.clip_info import read_clips_table, read_ids
from avcap.formats.clip_names import ClipNames
from avcap.formats.columns import Columns
from avcap.settings.dataset import DatasetSettings, HeldOutSettings, SplitLists

SEEDED = "seeded"


def assign_splits(
    settings: DatasetSettings,
    candidates: Mapping[str, Candidate],
    annotated: Collection[str],
    left_out: Collection[str],
    caption_files: Mapping[str, str],
    found: Annotations,
    id_map: dict[str, str],
    columns: Columns,
) -> dict[str, Split]:
    """Use the first that exists: the user's lists, a `split` column, the standard, an implied, or a seeded split."""
    captioned = {clip_id: clip for clip_id, clip in candidates.items() if clip_id in annotated}
    splits: dict[str, Split] = {}
    if not settings.splits:
        splits = (
            _column_split(candidates, captioned.keys() - left_out, settings.layout)
            or {i: split for i, split in standard_split(settings.layout, annotated, id_map).items() if i in candidates}
            or implied_split(captioned, caption_files, left_out)
        )
        in_use = {split for clip_id, split in splits.items() if clip_id in captioned}
        if in_use == {"train", "val"} and not found.public_set.has_test_captions:
            splits = _validation_as_test(splits, found.public_set.name)
    elif settings.splits != SEEDED:
        splits = _listed_splits(settings.splits, _ListedNames(candidates, found.other_names | id_map), columns)
    if isinstance(settings, HeldOutSettings) and settings.splits != SEEDED:
        return _with_test_clips(splits or dict.fromkeys(captioned, "test"))
    if "val" in splits.values():
        return splits
    groups = _groups(captioned) if settings.keep_videos_together else {clip_id: clip_id for clip_id in captioned}
    if not splits:
        by_group = seeded_split(groups.values(), settings.val_share, settings.test_share, settings.split_seed)
        return {clip_id: by_group[group] for clip_id, group in groups.items()}
    training = {clip_id: group for clip_id, group in groups.items() if splits.get(clip_id) == "train"}
    taken = seeded_validation(training.values(), settings.val_share, settings.split_seed)
    return splits | {clip_id: "val" for clip_id, group in training.items() if group in taken}


def _with_test_clips(splits: dict[str, Split]) -> dict[str, Split]:
    """Files with no test clips are scored on their validation clips, or else on all of them."""
    scored = max(splits.values(), key=SPLITS.index)
    return {clip_id: "test" if split == scored else split for clip_id, split in splits.items()}


def _validation_as_test(splits: dict[str, Split], name: str) -> dict[str, Split]:
    """Papers report on the validation clips of a data set whose test captions are not public."""
    note = f"These files of {name} have no test captions, so its validation clips are the test split"
    print(f"avcap: {note}, and some training videos are held out for validation.", file=sys.stderr)
    return {clip_id: "test" if split == "val" else split for clip_id, split in splits.items()}


def _column_split(candidates: Mapping[str, Candidate], needed: Collection[str], layout: str) -> dict[str, Split]:
    given = {clip_id: split for clip_id, clip in candidates.items() if (split := clip.info.split)}
    # Some copies of MSR-VTT's annotations mark every clip as train.
    if not given or (layout != "plain" and set(given.values()) == {"train"}):
        return {}
    if blank := [clip_id for clip_id in candidates if clip_id not in given and clip_id in needed]:
        raise UserError(f"Some clips have no split: {some(blank)}. Give one to every clip, or to none.")
    return given


def _groups(clips: Mapping[str, Candidate]) -> dict[str, str]:
    """Clip id -> group name. Clips of one source video share a group, and a seeded split hashes the name."""
    groups = {i: clip.info.group or clip.info.url or clip.info.path or clip.file_id for i, clip in clips.items()}
    sources = {i: clip.info.source for i, clip in clips.items() if clip.info.source and not clip.info.group}
    # Name a source video's group after its first clip, so that a `video_id` unique to each clip moves no clip.
    first: dict[str, str] = {}
    for clip_id, source in sources.items():
        first[source] = min(groups[clip_id], first.get(source, groups[clip_id]))
    return groups | {clip_id: first[source] for clip_id, source in sources.items()}


class _ListedNames:
    """Expands the names in a user's list to clip ids. The name of a video stands for all of its spans."""

    def __init__(self, candidates: Mapping[str, Candidate], other_names: Mapping[str, str]) -> None:
        self._parts: dict[str, list[str]] = {}
        for clip_id, clip in candidates.items():
            self._parts.setdefault(clip.file_id, []).append(clip_id)
        self.known = ClipNames(candidates.keys() | self._parts.keys(), other_names)

    def clips(self, names: Iterable[str]) -> list[str]:
        return [clip_id for name in map(self.known.resolve, names) for clip_id in self._parts.get(name, [name])]

    def read(self, ids: str | tuple[str, ...]) -> list[str]:
        return self.clips(read_location(ids, partial(read_ids, known_ids=self.known)) if isinstance(ids, str) else ids)


def listed_clips(
    ids: str | tuple[str, ...], candidates: Mapping[str, Candidate], other_names: Mapping[str, str]
) -> list[str]:
    """The clip ids for `ids`, which is a list of names or the location of a file of them."""
    return _ListedNames(candidates, other_names).read(ids) if ids else []


def _listed_splits(lists: SplitLists | str, names: _ListedNames, columns: Columns) -> dict[str, Split]:
    if isinstance(lists, str):
        rows = read_location(lists, read_clips_table, columns)
        pairs = [(clip_id, row.split) for name, row in rows.items() for clip_id in names.clips([name])]
    else:
        pairs = [(clip_id, split) for split in SPLITS for clip_id in names.read(getattr(lists, split))]
    splits: dict[str, Split] = {}
    for clip_id, split in pairs:
        if split and splits.setdefault(clip_id, split) != split:
            raise UserError(f"dataset.splits: clip {clip_id!r} is in two splits, {splits[clip_id]} and {split}.")
    if not splits:
        raise UserError("dataset.splits puts no clip in a split. A table for it needs the columns 'id' and 'split'.")
    return splits


def check_no_split_is_empty(
    clips: list[Clip], splits: dict[str, Split], left_out: dict[str, str], needed: Iterable[Split]
) -> None:
    filled = {clip.split for clip in clips}
    for split in needed:
        if split not in filled:
            lost = next((clip_id for clip_id in splits if splits[clip_id] == split), None)
            cause = f"all its clips are left out, such as {lost!r} ({left_out[lost]})" if lost else "no clip is in it"
            raise UserError(
                f"The {split} split is empty: {cause}. Check the 'split' column or the folders, or set dataset.splits."
            )
