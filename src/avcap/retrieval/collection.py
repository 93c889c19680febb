"""Reading collections of captions. A group is the captions of one clip, whose video is not needed."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from avcap.core.errors import UserError
from avcap.datasets.layouts import standard_split
from avcap.datasets.load import load_dataset
from avcap.download.documents import read_location
from avcap.formats.tables import plain_name
from avcap.formats.texts import parse_texts
from avcap.project import public_datasets
from avcap.settings.dataset import DatasetSettings
from avcap.settings.files import read_config

MAX_CAPTIONS = 1_000_000
MIN_HELD_OUT = 10  # with fewer held-out captions than this, matches could be chance
CaptionsByClip = Mapping[str, Sequence[str]]

log = logging.getLogger(__name__)


def read_collection(location: str) -> dict[str, list[str]]:
    """The groups in a file or at a URL. A public data set's name stands for its training captions."""
    public = public_datasets().get(plain_name(location))
    if public and not Path(location).is_file():
        settings = read_config(public)
        if "layout" not in settings:  # its split follows from its files
            dataset = load_dataset(DatasetSettings(**settings, videos=False))
            return {clip.id: dataset.captions[clip.id] for clip in dataset.clips if clip.split == "train"}
        groups = read_location(settings["captions"], parse_texts)
        splits = standard_split(settings["layout"], groups, {})
        if not splits:
            raise UserError(f"{settings['captions']} does not hold the clips of {location}'s standard split.")
        return {name: captions for name, captions in groups.items() if splits.get(name) == "train"}
    return read_location(location, parse_texts)


def gather(locations: Iterable[str], train: CaptionsByClip, held_out: CaptionsByClip) -> list[list[str]]:
    """The training clips' groups, then those in `locations`. Refuses a collection that leaks `held_out` captions."""
    groups = [list(captions) for captions in train.values()]
    held_out_only = _normalised(*held_out.values()) - _normalised(*groups)
    known = {**train, **held_out}
    for location in dict.fromkeys(locations):
        found = read_collection(location)
        # Ids such as 1, 2, 3 recur in unrelated sets, so an id alone does not make it the same clip.
        others = [x for name, x in found.items() if not (name in known and _normalised(x) & _normalised(known[name]))]
        log.info("%s has %d groups, of which %d are about other clips", location, len(found), len(others))
        if (count := sum(map(len, [*groups, *others]))) > MAX_CAPTIONS:
            raise UserError(f"There are {count:,} captions to learn from; the limit is {MAX_CAPTIONS:,}.")
        leaked = len(held_out_only & _normalised(*others)) if len(held_out_only) >= MIN_HELD_OUT else 0
        if 2 * leaked > len(held_out_only):
            raise UserError(
                f"{location} holds {leaked:,} of the {len(held_out_only):,} captions that only validation and test "
                "clips have, so scores would mean nothing. Remove those, or give them their clips' ids."
            )
        groups += others
    if len(groups) < 2:
        raise UserError("The captions are all of one clip, which leaves nothing to choose between.")
    return groups


def _normalised(*groups: Iterable[str]) -> set[str]:
    return {" ".join(caption.casefold().rstrip(". ").split()) for captions in groups for caption in captions}
