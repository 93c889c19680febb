"""Captions from a pretrained captioner, made as `avcap caption` makes them."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from avcap.captioning.ensemble import Ensemble
from avcap.captioning.joining import make_chooser
from avcap.captioning.model import Model
from avcap.captioning.settings import Joining
from avcap.core.errors import UserError
from avcap.core.keys import digest
from avcap.core.progress import track
from avcap.formats.journal import Journal
from avcap.formats.outputs import Hypothesis, write_captions, write_nbest
from avcap.formats.store import Store
from avcap.settings.hardware import Hardware
from avcap.stages.coverage import read_selection
from avcap.stages.sources import ShardSources

log = logging.getLogger(__name__)


def write_zero_shot(
    outputs: Mapping[str, tuple[Path, Path]],
    model: Model,
    selection: Path,
    sources: ShardSources,
    frames: Sequence[Path],
    journal: Path,
    hardware: Hardware,
) -> None:
    """For each split: the 1-best lists, and the captions. A clip with no pictures gets an empty one."""
    clips = read_selection(selection)
    with Store(*frames) as probed:
        counts = {i: int(probed[i].attrs.get("frames", 0)) for split in outputs for i in clips[split]}
        identities = {i: probed[i].attrs["source"] for i in counts}
    ensemble = Ensemble([model], make_chooser(Joining(), models=1), hardware)
    said = _caption(ensemble, sources, identities, {i: count for i, count in counts.items() if count}, journal)
    for split, (nbest, captions) in outputs.items():
        write_nbest(nbest, ((i, [Hypothesis(said[i], 0.0)] if i in said else []) for i in clips[split]))
        write_captions(captions, ((i, said.get(i, "")) for i in clips[split]))


def _caption(
    ensemble: Ensemble, sources: ShardSources, identities: Mapping[str, str], counts: Mapping[str, int], path: Path
) -> dict[str, str]:
    """Each batch goes into the journal at `path`. What it, or any journal beside it, holds is not done again."""
    keys = {clip_id: digest([ensemble.identity, identities[clip_id]], length=24) for clip_id in counts}
    journal, *others = map(Journal, [path, *sorted(set(path.parent.glob(f"*{path.suffix}")) - {path})])
    said = {i: text for own in [*others, journal] for i, key in keys.items() if (text := own.get(key)) is not None}
    missing = [clip_id for clip_id in counts if clip_id not in said]
    starts = range(0, len(missing), ensemble.clips_at_once)
    for start in track(starts, len(starts), "captioning batches"):
        batch = missing[start : start + starts.step]
        for clip_id, (caption, cause) in ensemble.caption({i: sources.locate(i) for i in batch}, counts).items():
            if caption is None:
                raise UserError(f"Clip {clip_id!r} could be read earlier, but now {cause and cause.reason}.")
            said[clip_id] = caption
        journal.update({keys[clip_id]: said[clip_id] for clip_id in batch})
    log.info("Computed %d clips and reused %d", len(missing), len(counts) - len(missing))
    return said
