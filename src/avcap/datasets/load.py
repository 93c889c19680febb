"""Loading and validating a data set. This runs every time the workflow is planned, so it must not decode media."""

import gc
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from avcap.core.clips import SPLITS, Clip, Dataset
from avcap.core.errors import UserError, some
from avcap.datasets.assignment import assign_splits, check_no_split_is_empty, listed_clips
from avcap.datasets.duplicates import check_no_clip_is_in_two_splits
from avcap.datasets.sources import Candidate, find_candidates
from avcap.datasets.spans import with_spans
from avcap.datasets.tags import tagged_sentences
from avcap.download.documents import read_location
from avcap.formats.annotations import Annotations
from avcap.formats.captions import parse_annotations
from avcap.formats.clip_info import read_id_map
from avcap.formats.clip_names import ClipNames
from avcap.formats.columns import Columns
from avcap.settings.dataset import DatasetSettings, HeldOutSettings


def load_dataset(settings: DatasetSettings) -> Dataset:
    return load_with_all_clips(settings)[0]


def load_with_all_clips(settings: DatasetSettings) -> tuple[Dataset, list[Clip]]:
    """The data set, and the list of clips that it would have without `leave_out` and `tag_filter`."""
    was_collecting = gc.isenabled()
    gc.disable()  # the collector would repeatedly scan a million new objects that have no reference cycles
    try:
        return _load(settings)
    finally:
        if was_collecting:
            gc.enable()


def _load(settings: DatasetSettings) -> tuple[Dataset, list[Clip]]:
    if not settings.captions:
        raise UserError("dataset.captions is not set. It names the file with the clips' captions.")
    id_map = read_location(settings.id_map, read_id_map) if settings.id_map else {}
    columns = Columns(settings.columns)
    found, files_by_name = _read_annotations(settings.captions, id_map, columns)
    uncut = find_candidates(settings, dict.fromkeys(found.captions) | found.entries, found.aliases | id_map, columns)
    other_names = found.other_names | id_map
    names, resolved = ClipNames(uncut, other_names), Annotations()
    for name in found.captions:
        resolved.add_captions_of(found, name, names.resolve(name))
    caption_files = {names.resolve(name): files for name, files in files_by_name.items()}

    candidates, span_captions = with_spans(uncut, resolved.spans, settings)
    captions = {i: texts for i, texts in resolved.captions.items() if i in candidates or i not in uncut} | span_captions
    unmatched = _unmatched(candidates, captions, settings)
    unwanted = listed_clips(settings.leave_out, candidates, other_names)
    if unwanted and candidates.keys().isdisjoint(unwanted):
        raise UserError(f"dataset.leave_out names none of the clips: {some(unwanted)}.")
    left_out = found.left_out | unmatched
    left_out |= {clip_id: "on the leave_out list" for clip_id in unwanted if clip_id in candidates}
    if settings.tag_filter:
        left_out = _filter_by_tags(candidates, captions) | left_out

    splits = assign_splits(settings, candidates, captions, left_out, caption_files, found, id_map, columns)
    columns.check_all_found()
    all_clips = []
    for clip_id, candidate in candidates.items():
        if clip_id not in splits:
            left_out.setdefault(clip_id, "in no split")
        elif clip_id not in unmatched:
            info = candidate.info
            group = info.group or info.url or info.source or None
            all_clips.append(Clip(clip_id, candidate.video, candidate.audio, splits[clip_id], group, info.tags))
    clips = [clip for clip in all_clips if clip.id not in left_out]
    left_out |= {clip_id: "in a split, but no clip has this id" for clip_id in splits if clip_id not in candidates}
    check_no_split_is_empty(clips, splits, left_out, ["test"] if isinstance(settings, HeldOutSettings) else SPLITS)
    if not settings.has_published_split:
        check_no_clip_is_in_two_splits(clips, cache_name=settings.captions[0])
    return Dataset(clips, {clip.id: captions[clip.id] for clip in clips}, left_out, other_names), all_clips


def _read_captions_file(location: str, columns: Columns) -> Annotations:
    """Every file must have a named caption column. A fallback could mix two languages, or two kinds of text."""
    columns.found.discard("caption")
    found = read_location(location, parse_annotations, columns)
    if "caption" in columns.named and "caption" not in columns.found:
        raise UserError(f"{location} has no column {columns.named['caption']!r}, which dataset.columns names.")
    for clip_id, info in found.entries.items():
        info.listed_in = location
        if spans := found.spans.get(clip_id):  # the id's first row may have been skipped, for an empty caption
            info.start, info.end = next(iter(spans))
    return found


def _read_annotations(
    locations: Iterable[str], id_map: dict[str, str], columns: Columns
) -> tuple[Annotations, dict[str, str]]:
    """Merge the files. With several, also return each clip's file name(s), which may imply its split."""
    merged, distinct = Annotations(), dict.fromkeys(locations)
    files: dict[str, str] = {}
    for location in distinct:
        found, stem = _read_captions_file(location, columns), PurePosixPath(location.rpartition("#")[2]).stem
        for name in found.captions:
            clip_id = id_map.get(name, name)
            merged.add_captions_of(found, name, clip_id)
            if len(distinct) > 1:
                files[clip_id] = f"{files[clip_id]} + {stem}" if clip_id in files else stem
        try:
            for name, info in found.entries.items():
                merged.add_info(id_map.get(name, name), info)
        except ValueError as error:
            raise UserError(f"{location}: {error}") from error
        merged.other_names |= {other: id_map.get(name, name) for other, name in found.other_names.items()}
        merged.aliases |= {alias: id_map.get(name, name) for alias, name in found.aliases.items()}
        merged.left_out |= found.left_out
        merged.public_set = found.public_set
    return merged, files


def _unmatched(clips: Collection[str], captions: Collection[str], settings: DatasetSettings) -> dict[str, str]:
    """Id -> reason for clips without captions and the reverse. Subsets are common, so only likely mistakes raise."""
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
    if not any(candidate.info.tags for candidate in candidates.values()):
        raise UserError("dataset.tag_filter is on, but no clip has tags. Add a 'tags' column.")
    for clip_id, candidate in candidates.items():
        captions[clip_id] = tagged_sentences(captions.get(clip_id, ()), candidate.info.tags)
    return {clip_id: "no sentence holds one of its tags" for clip_id in candidates if not captions[clip_id]}
