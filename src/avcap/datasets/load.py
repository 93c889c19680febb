"""From settings to a checked data set. This runs whenever the workflow is planned, so it opens no media."""

import gc
import unicodedata
from collections.abc import Collection, Iterable

from avcap.datasets.clip import SPLITS, Clip, Dataset, Split
from avcap.datasets.layouts import standard_split
from avcap.datasets.locations import media_stem, open_document
from avcap.datasets.sources import Candidate, find_candidates
from avcap.datasets.splits import seeded_split
from avcap.datasets.tags import tagged_sentences
from avcap.errors import UserError, some
from avcap.formats.annotations import Annotations
from avcap.formats.captions import parse_annotations
from avcap.formats.entries import read_entries, read_id_map, read_ids
from avcap.settings.dataset import DatasetSettings, SplitLists


def load_dataset(settings: DatasetSettings) -> Dataset:
    return load_with_all_clips(settings)[0]


def load_with_all_clips(settings: DatasetSettings) -> tuple[Dataset, list[Clip]]:
    """The data set, and the clips that it would have without `leave_out` and `tag_filter`."""
    was_collecting = gc.isenabled()
    gc.disable()  # it would spend its time searching a million new objects that hold no cycles
    try:
        return _load(settings)
    finally:
        if was_collecting:
            gc.enable()


def _load(settings: DatasetSettings) -> tuple[Dataset, list[Clip]]:
    if not settings.captions:
        raise UserError("dataset.captions is not set. It names the file with the clips' captions.")
    id_map = read_id_map(open_document(settings.id_map)) if settings.id_map else {}
    found = _read_annotations(settings.captions, id_map)
    annotated = dict.fromkeys(found.captions) | found.entries
    candidates = find_candidates(settings, annotated, id_map)
    names = _Names(candidates, found.other_names | id_map)

    captions: dict[str, list[str]] = {}
    for name, texts in found.captions.items():
        captions.setdefault(names.resolve(name), []).extend(texts)
    unmatched = _unmatched(candidates, captions, settings)
    unwanted = names.read(settings.leave_out)
    if unwanted and candidates.keys().isdisjoint(unwanted):
        raise UserError(f"dataset.leave_out names none of the clips: {some(unwanted)}.")
    left_out = unmatched | {clip_id: "on the leave_out list" for clip_id in unwanted if clip_id in candidates}
    if settings.tag_filter:
        left_out = _filter_by_tags(candidates, captions) | left_out

    splits = _choose_splits(settings, candidates, names, captions.keys(), id_map)
    all_clips = []
    for clip_id, candidate in candidates.items():
        if clip_id not in splits:
            left_out.setdefault(clip_id, "in no split")
        elif clip_id not in unmatched:
            group, tags = candidate.entry.group or candidate.entry.url or None, candidate.entry.tags
            all_clips.append(Clip(clip_id, candidate.video, candidate.audio, splits[clip_id], group, tags))
    clips = [clip for clip in all_clips if clip.id not in left_out]
    left_out |= {clip_id: "in a split, but no clip has this id" for clip_id in splits if clip_id not in candidates}
    _check_no_split_is_empty(clips, splits, left_out)
    return Dataset(clips, {clip.id: captions[clip.id] for clip in clips}, left_out), all_clips


class _Names:
    """Other files may call a clip by its name in the id map, or by its file's name."""

    def __init__(self, ids: Collection[str], other_names: dict[str, str]) -> None:
        self._ids, self._other_names = ids, other_names
        self._by_spelling: dict[str, str] | None = None

    def resolve(self, name: str) -> str:
        if name in self._ids:
            return name
        if self._by_spelling is None:
            self._by_spelling = {_spelling(clip_id): clip_id for clip_id in self._ids}
        path = _spelling(self._other_names.get(name) or self._other_names.get(media_stem(name), name))
        return self._by_spelling.get(path) or self._by_spelling.get(
            path.rpartition("/")[2] if "." in name else "", name
        )

    def read(self, ids: str | tuple[str, ...]) -> list[str]:
        return [self.resolve(name) for name in (read_ids(open_document(ids)) if isinstance(ids, str) else ids)]


def _spelling(name: str) -> str:
    """macOS stores the accents of file names as separate characters."""
    return unicodedata.normalize("NFC", media_stem(name))


def _read_annotations(locations: Iterable[str], id_map: dict[str, str]) -> Annotations:
    merged = Annotations()
    for location in dict.fromkeys(locations):
        found = parse_annotations(open_document(location))
        for name, texts in found.captions.items():
            merged.captions.setdefault(id_map.get(name, name), []).extend(texts)
        try:
            for name, entry in found.entries.items():
                merged.add_entry(id_map.get(name, name), entry)
        except ValueError as error:
            raise UserError(f"{location}: {error}") from error
        merged.other_names |= {other: id_map.get(name, name) for other, name in found.other_names.items()}
    return merged


def _unmatched(clips: Collection[str], captions: Collection[str], settings: DatasetSettings) -> dict[str, str]:
    """Using part of a data set is common, so only what looks like a mistake is an error."""
    no_captions = [clip_id for clip_id in clips if clip_id not in captions]
    no_clip = [clip_id for clip_id in captions if clip_id not in clips]
    if not clips:
        raise UserError(f"{settings.clips} lists no clips.")
    if len(no_captions) == len(clips):
        raise UserError(
            f"No clip has captions: the clips are {some(no_captions, 3)}; the captions, {some(no_clip, 3)}."
        )
    loosely = {clip_id.casefold().lstrip("0"): clip_id for clip_id in no_captions}
    for name in no_clip:
        if clip_id := loosely.get(name.casefold().lstrip("0")):
            raise UserError(f"Clip {clip_id!r} has no captions, but {name!r} has. Write its id the same way in both.")
    return dict.fromkeys(no_captions, "no captions") | dict.fromkeys(no_clip, "captions, but no clip")


def _filter_by_tags(candidates: dict[str, Candidate], captions: dict[str, list[str]]) -> dict[str, str]:
    if not any(candidate.entry.tags for candidate in candidates.values()):
        raise UserError("dataset.tag_filter is on, but no clip has tags. Add a 'tags' column.")
    for clip_id, candidate in candidates.items():
        captions[clip_id] = tagged_sentences(captions.get(clip_id, ()), candidate.entry.tags)
    return {clip_id: "no sentence holds one of its tags" for clip_id in candidates if not captions[clip_id]}


def _choose_splits(
    settings: DatasetSettings,
    candidates: dict[str, Candidate],
    names: _Names,
    annotated: Collection[str],
    id_map: dict[str, str],
) -> dict[str, Split]:
    """The user's lists come first, then the files' own split, then the standard one, then a seeded one."""
    if settings.splits:
        return _listed_splits(settings.splits, names)
    given = {clip_id: split for clip_id, candidate in candidates.items() if (split := candidate.entry.split)}
    # Some copies of MSR-VTT's annotations mark every clip as train.
    if given and (settings.layout == "plain" or set(given.values()) != {"train"}):
        if blank := [clip_id for clip_id in candidates if clip_id not in given and clip_id in annotated]:
            raise UserError(f"Some clips have no split: {some(blank)}. Give one to every clip, or to none.")
        return given
    if standard := standard_split(settings.layout, annotated, id_map):
        return {clip_id: split for clip_id, split in standard.items() if clip_id in candidates}
    groups = {
        clip_id: candidate.entry.group or candidate.entry.url or candidate.entry.path or clip_id
        for clip_id, candidate in candidates.items()
        if clip_id in annotated
    }
    by_group = seeded_split(groups.values(), settings.val_share, settings.test_share, settings.split_seed)
    return {clip_id: by_group[group] for clip_id, group in groups.items()}


def _listed_splits(lists: SplitLists | str, names: _Names) -> dict[str, Split]:
    if isinstance(lists, str):
        pairs = [(names.resolve(name), row.split) for name, row in read_entries(open_document(lists)).items()]
    else:
        pairs = [(clip_id, split) for split in SPLITS for clip_id in names.read(getattr(lists, split))]
    splits: dict[str, Split] = {}
    for clip_id, split in pairs:
        if split and splits.setdefault(clip_id, split) != split:
            raise UserError(f"dataset.splits: clip {clip_id!r} is in two splits, {splits[clip_id]} and {split}.")
    return splits


def _check_no_split_is_empty(clips: list[Clip], splits: dict[str, Split], left_out: dict[str, str]) -> None:
    filled = {clip.split for clip in clips}
    for split in SPLITS:
        if split not in filled:
            lost = next((clip_id for clip_id in splits if splits[clip_id] == split), None)
            cause = f"all its clips are left out, such as {lost!r} ({left_out[lost]})" if lost else "no clip is in it"
            raise UserError(f"The {split} split is empty: {cause}. Check the 'split' column, or set dataset.splits.")
