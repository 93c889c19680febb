"""Choosing the results folder of a data set with no `name`. Its own folder's name, such as `videos`, may be taken."""

import json
import os
import sys
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from heapq import nsmallest
from itertools import count
from pathlib import Path
from typing import Any
from zlib import crc32

from avcap.core.atomic import write_text
from avcap.core.clips import Clip, Dataset
from avcap.core.fingerprints import MISSING, Fingerprints
from avcap.core.keys import digest
from avcap.records.adoption import RECORDS, take_snapshot

OWNER = f"{RECORDS}/dataset.json"
SAMPLE = 32  # how many clips are fingerprinted, to recognise a data set after it has moved


def claim_folder(results: Path, name: str, location: Path, dataset: Dataset) -> str:
    """The name of the folder with the results of the data at `location`, or the first free one of name, name-2, ..."""
    place, sample, captions = os.path.normpath(location), _sample(dataset.clips), digest(dataset.captions)
    numbered = (own.name for own in sorted(results.glob(f"{name}-[0-9]*")) if (own / OWNER).exists())
    owners = {own: _owner(results / own) for own in [name, *numbered] if (results / own).is_dir()}
    here = (own for own, owner in owners.items() if _is_same_place(owner.get("place"), place))
    moved = (own for own, owner in owners.items() if _has_moved(owner, sample, captions))
    free = (own for n in count(1) if not (results / (own := name if n == 1 else f"{name}-{n}")).exists())
    chosen = next(here, None) or next(moved, None) or next(free)
    if chosen not in owners and chosen != name:
        message = f"{results / name} holds other data's results, so these go to {results / chosen}."
        print(f"avcap: {message}", file=sys.stderr)
    owner, earlier = {"place": place, "captions": captions, "sample": sample}, owners.get(chosen, {})
    if owner != earlier and (MISSING not in sample.values() or "place" not in earlier):
        take_snapshot(results / chosen)
        write_text(results / chosen / OWNER, json.dumps(owner))
    return chosen


def _sample(clips: list[Clip]) -> dict[str, str]:
    """Fingerprints of a few clips, chosen by a hash of their ids so that adding clips changes the choice little."""
    chosen, known = nsmallest(SAMPLE, clips, key=lambda clip: _rank(clip.id)), Fingerprints()
    return {clip.id: known.of(clip.video.location) if clip.video.kind == "file" else "" for clip in chosen}


def _rank(clip_id: str) -> int:
    return crc32(clip_id.encode(errors="replace"))


def _is_same_place(first: str | None, second: str) -> bool:
    return first is not None and (first == second or Path(first).resolve() == Path(second).resolve())


def _has_moved(owner: Mapping[str, Any], sample: Mapping[str, str], captions: str) -> bool:
    """Whether half the sampled clips match. Other captions mean another data set, if the old location still exists."""
    if "place" in owner and owner["captions"] != captions and Path(owner["place"]).exists():
        return False
    then = owner["sample"]
    same = sum(i in then and (own == MISSING or own.startswith(then[i]) or not own) for i, own in sample.items())
    return 2 * same >= min(len(then), len(sample))


def _owner(folder: Path) -> dict[str, Any]:
    if (folder / OWNER).exists():
        return json.loads((folder / OWNER).read_bytes())
    from avcap.formats.store import Store

    # A folder that the user named, or that 0.2.0 made, has no owner file. Its thumbnails record ids and file sizes.
    with Store(*folder.glob("frames/thumbnails/*.h5")) as store:
        return {"sample": {i: _size(store[i].attrs["source"]) for i in nsmallest(SAMPLE, store, key=_rank)}}


def _size(source: str) -> str:
    """The file size in a stored `source`, as the prefix "<size> " of a fingerprint. Empty if it is unknown."""
    with suppress(ValueError, SyntaxError, IndexError):
        return f"{int(literal_eval(source)[3] if source.startswith('(') else source.split()[0])} "
    return ""
