"""Inferring a split that has no `split` column: from another column, folder names, caption file names or the ids."""

from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile

from avcap.core.clips import Split
from avcap.core.errors import UserError, some
from avcap.datasets.sources import Candidate
from avcap.formats.split_names import SPLIT_NAMES, parse_split_name

Names = tuple[str, ...]  # the names that may reveal one clip's split, such as the folders above its file


def implied_split(
    clips: Mapping[str, Candidate], caption_files: Mapping[str, str], unwanted: Collection[str]
) -> dict[str, Split]:
    """Empty if no names suggest a split. A split that omits clips, other than `unwanted` ones, is an error."""
    for origin, names in _places_to_look(clips, caption_files):
        needed = {own for clip_id, own in names.items() if clip_id not in unwanted}
        if splits := _read_names(set(names.values()), needed, origin):
            return {clip_id: splits[own] for clip_id, own in names.items() if own in splits}
        _refuse_partial_split({clip_id: own for clip_id, own in names.items() if clip_id not in unwanted}, origin)
    # A few ids may contain `test` by chance, so ids count only if every one of them names a split.
    if all(map(parse_split_name, clips)):
        ids: set[Names] = {(clip_id,) for clip_id in clips}
        return {clip_id: split for (clip_id,), split in _read_names(ids, ids, "the ids").items()}
    return {}


def _places_to_look(
    clips: Mapping[str, Candidate], caption_files: Mapping[str, str]
) -> Iterator[tuple[str, dict[str, Names]]]:
    for column in sorted({column for clip in clips.values() for column, _ in clip.info.labels}):
        cells = {i: {cell for header, cell in clip.info.labels if header == column} for i, clip in clips.items()}
        yield f"the column {column!r}", {clip_id: (" + ".join(sorted(own)),) for clip_id, own in cells.items()}
    folders = {clip_id: clip.place.rpartition("/")[0] for clip_id, clip in clips.items()}
    parts = {folder: tuple(folder.split("/")) for folder in set(folders.values())}
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*parts.values(), strict=False))))
    yield "the folders", {clip_id: parts[folder][shared:] for clip_id, folder in folders.items()}
    if caption_files:
        yield "the captions files", {clip_id: (caption_files.get(clip.file_id, ""),) for clip_id, clip in clips.items()}


def _read_names(paths: set[Names], needed: set[Names], origin: str) -> dict[Names, Split]:
    """The split of each path. Empty unless every `needed` path names a split, and at least two splits occur."""
    levels = {path: [name and name.kind for name in map(parse_split_name, path)] for path in paths}
    named = {path: set(filter(None, own)) for path, own in levels.items()}
    if not all(named[path] for path in needed):
        return {}
    # A class folder may also be called "train". So besides the whole path, try each single depth, from either end.
    readings = [{path: min(own) for path, own in named.items() if len(own) == 1}]
    for depth in range(max(map(len, paths), default=0)):
        for at in (depth, -1 - depth):
            readings.append({path: kind for path, own in levels.items() if len(own) > depth and (kind := own[at])})
    whole = [reading for reading in readings if needed <= reading.keys() and len(set(reading.values())) > 1]
    if not whole:
        return {}
    best = max(whole, key=lambda reading: len(set(reading.values())))
    kinds = set(best.values())
    if {"val", "test", "eval"} <= kinds:
        raise _unclear(f"{origin} name validation, test and evaluation clips, which is one split too many")
    meanings: dict[str, Split] = {
        **SPLIT_NAMES,
        "eval": "val" if "test" in kinds else "test",
        "development": "val" if "train" in kinds else "train",  # Clotho trains on its development set
    }
    return {path: meanings[kind] for path, kind in best.items()}


def _refuse_partial_split(names: Mapping[str, Names], origin: str) -> None:
    """Raise if the names clearly form a split but omit some clips, rather than fall back to a seeded split."""
    parsed = {name: found for path in set(names.values()) for name in path if (found := parse_split_name(name))}
    kinds_by_words: dict[Names, set[str]] = {}
    for kind, words in parsed.values():
        kinds_by_words.setdefault(words, set()).add(kind)
    # `train_station` alone is not a split, but `kitchen_train` next to `kitchen_test` is.
    sure = {name: kind for name, (kind, words) in parsed.items() if not words or len(kinds_by_words[words]) > 1}
    if {name.lower() for name in sure} <= {"valid", "dev", "development"}:  # alone, these are everyday words
        return
    kinds = {clip_id: {sure[name] for name in path if name in sure} for clip_id, path in names.items()}
    unplaced = [clip_id for clip_id, own in kinds.items() if len(own) != 1]
    is_a_class = set(sure.values()) == {"train"} and 2 * len(unplaced) >= len(names)  # a class of railway trains
    if unplaced and not is_a_class:
        raise _unclear(f"going by {origin} ({some(sorted(sure), 3)}), there is none for {some(unplaced)}")


def _unclear(cause: str) -> UserError:
    return UserError(
        f"The split is unclear: {cause}. Put each clip in train, val or test, or in dataset.leave_out; "
        "or set dataset.splits to your own lists, or to 'seeded' if these names are no split."
    )
