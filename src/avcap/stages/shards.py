"""The stages that write one store for each shard: frames, audio and features."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from avcap.datasets.clip import Source
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.extract import audio_features, visual_features
from avcap.encoders.imported import Imported
from avcap.encoders.importing import imported_features, report_missing
from avcap.errors import UserError
from avcap.formats.resumable import Compute, keep_as_only_part, parts_folder, update_store
from avcap.formats.store import Entry, Store
from avcap.media.audio import Channel
from avcap.media.frames import FPS
from avcap.media.survey import survey_audio, survey_frames, surveying
from avcap.settings.hardware import Hardware
from avcap.stages.sources import ShardSources

log = logging.getLogger(__name__)


def write_frames(path: Path, sources: ShardSources, keep_all: bool, version: int, threads: int) -> None:
    compute = surveying(partial(survey_frames, keep_all=keep_all), sources.locate, threads)
    _update_shard(
        path, {"model": "frames", "fps": FPS, "all": keep_all, "version": version}, sources.identities(), compute
    )


def write_audio(path: Path, sources: ShardSources, rate_hz: int, channel: Channel, version: int, threads: int) -> None:
    compute = surveying(partial(survey_audio, rate_hz=rate_hz, channel=channel), sources.locate, threads)
    settings = {"model": "audio", "rate_hz": rate_hz, "channel": channel, "version": version}
    _update_shard(path, settings, sources.identities(), compute)


def write_features(
    path: Path, sources: ShardSources, media: Path, encoder: VisualEncoder | AudioEncoder, hardware: Hardware
) -> None:
    """`media` is the shard's audio for an audio encoder, and its frames for a visual one."""
    if isinstance(encoder, Imported):
        _import_features(path, list(sources.identities()), encoder, hardware)
        return
    with Store(media) as surveyed:

        def locate(clip_id: str) -> Source:
            surveyed.require(clip_id)
            return sources.locate(clip_id)

        def compute(clip_ids: list[str]) -> Iterator[tuple[str, Entry]]:
            if isinstance(encoder, AudioEncoder):
                yield from audio_features(clip_ids, encoder, surveyed.require, hardware)
                return
            counts = {clip_id: int(surveyed[clip_id].attrs.get("frames", 0)) for clip_id in clip_ids}
            for clip_id, entry in visual_features(clip_ids, encoder, locate, hardware, counts):
                # The clip counts as usable, so a zero vector here would go unnoticed.
                if counts[clip_id] and entry.facts["status"] != "ok":
                    raise UserError(f"Clip {clip_id!r} could be read earlier, but now {entry.facts['reason']}.")
                yield clip_id, entry

        weights = encoder.weights_identity()
        identities = {i: source + weights for i, source in sources.identities().items()}
        _update_shard(path, encoder.feature_settings(hardware.precision), identities, compute)


def _import_features(path: Path, clip_ids: list[str], encoder: Imported, hardware: Hardware) -> None:
    identities = dict.fromkeys(clip_ids, encoder.weights_identity())
    settings = encoder.feature_settings(hardware.precision)
    _update_shard(path, settings, identities, partial(imported_features, encoder=encoder))
    with Store(path) as store:
        reasons = {i: store[i].attrs["reason"] for i in clip_ids if store[i].attrs["status"] != "ok"}
    for clip_id, reason in reasons.items():
        log.info("No features for %s: %s", clip_id, reason)
    report_missing(reasons, len(clip_ids), encoder)


def _update_shard(path: Path, settings: Mapping[str, Any], identities: Mapping[str, str], compute: Compute) -> None:
    # A data set that has grown or shrunk is cut into another number of shards. The old ones still hold its clips.
    index, count = _place(path)
    kept = [path.with_name(folder.name[1:].removesuffix(".parts")) for folder in path.parent.glob(".*of*.h5.parts")]
    outdated = [shard for shard in kept if _place(shard)[1] != count]
    overlapping = [shard for shard in outdated if (_place(shard)[0] - index) % min(count, _place(shard)[1]) == 0]
    earlier = [part for shard in overlapping for part in parts_folder(shard).glob("*.h5")]

    computed = update_store(path, settings, identities, compute, earlier)
    keep_as_only_part(path)
    log.info("Computed %d clips and reused %d", computed, len(identities) - computed)
    if len(list(path.parent.glob(f"*of{count}.h5"))) == count:
        for shard in outdated:
            shard.unlink(missing_ok=True)
            shutil.rmtree(parts_folder(shard), ignore_errors=True)


def _place(shard: Path) -> tuple[int, int]:
    index, count = shard.stem.split("of")
    return int(index), int(count)
