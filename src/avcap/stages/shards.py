"""The stages that write one store for each shard: frames, audio and features."""

import logging
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.encoders.base import AudioEncoder, Encoder, VisualEncoder
from avcap.encoders.extract import audio_features, visual_features
from avcap.encoders.imported import Imported
from avcap.encoders.importing import imported_features, report_missing
from avcap.formats.resumable import Compute
from avcap.formats.store import Entry, Store
from avcap.media.audio import Channel
from avcap.media.frames import FPS
from avcap.media.probe import probe_audio, probe_frames, probing
from avcap.records.adoption import old_weights_identity
from avcap.records.clips import Facts, ProbedClips, is_made_from, seen_by
from avcap.settings.hardware import Hardware
from avcap.stages.shard_files import update_shard
from avcap.stages.sources import ShardSources

log = logging.getLogger(__name__)


def write_frames(path: Path, sources: ShardSources, keep_all: bool, version: int, threads: int) -> None:
    settings = {"model": "frames", "fps": FPS, "all": keep_all, "version": version}
    _probe(path, settings, sources, probing(partial(probe_frames, keep_all=keep_all), sources.locate, threads))


def write_audio(path: Path, sources: ShardSources, rate_hz: int, channel: Channel, version: int, threads: int) -> None:
    compute = probing(partial(probe_audio, rate_hz=rate_hz, channel=channel), sources.locate, threads)
    _probe(path, {"model": "audio", "rate_hz": rate_hz, "channel": channel, "version": version}, sources, compute)


def _probe(path: Path, settings: Mapping[str, Any], sources: ShardSources, compute: Compute) -> None:
    probed = ProbedClips(sources.found)
    update_shard(path, settings, probed.identities, lambda ids: probed.labelled(compute(ids)), probed.reuse)
    if probed.kept:
        example = sources.locate(min(probed.kept)).location
        message = f"{len(probed.kept)} files are absent, such as {example}. What {path} holds of them is kept."
        print(f"avcap: {message}", file=sys.__stderr__)


def write_features(
    path: Path,
    sources: ShardSources,
    media: Path,
    reported: Path,
    encoder: VisualEncoder | AudioEncoder,
    hardware: Hardware,
) -> None:
    """`media` is the shard's audio for an audio encoder, and its frames for a visual one.

    `reported` is the store from which the clips' statuses come, which may be at another rate.
    """
    if isinstance(encoder, Imported):
        _import_features(path, list(sources.found), encoder, hardware)
        return
    with Store(media) as probed, Store(reported) as statuses:

        def locate(clip_id: str) -> Source:
            probed.require(clip_id)
            return sources.locate(clip_id)

        def compute(clip_ids: list[str]) -> Iterator[tuple[str, Entry]]:
            if isinstance(encoder, AudioEncoder):
                entries = audio_features(clip_ids, encoder, probed.require, hardware)
            else:
                counts = {clip_id: int(probed[clip_id].attrs.get("frames", 0)) for clip_id in clip_ids}
                entries = visual_features(clip_ids, encoder, locate, hardware, counts)
            # A sound too short for the encoder's sampling rate may be "absent" there, though it is "ok" at 16 kHz.
            expected = ("ok", "absent") if isinstance(encoder, AudioEncoder) else ("ok",)
            for clip_id, entry in entries:
                # The clip was already counted as usable, so a zero vector for it would go unnoticed.
                if statuses[clip_id].attrs["status"] == "ok" and entry.facts["status"] not in expected:
                    raise UserError(f"Clip {clip_id!r} could be read earlier, but now {entry.facts['reason']}.")
                yield clip_id, entry

        made_from = {clip_id: seen_by(encoder, probed[clip_id].attrs) for clip_id in sources.found}
        _update_features(path, made_from, encoder, hardware, compute)


def _import_features(path: Path, clip_ids: list[str], encoder: Imported, hardware: Hardware) -> None:
    _update_features(path, dict.fromkeys(clip_ids, ""), encoder, hardware, partial(imported_features, encoder=encoder))
    with Store(path) as store:
        reasons = {i: store[i].attrs["reason"] for i in clip_ids if store[i].attrs["status"] != "ok"}
    for clip_id, reason in reasons.items():
        log.info("No features for %s: %s", clip_id, reason)
    report_missing(reasons, len(clip_ids), encoder)


def _update_features(
    path: Path, media: Mapping[str, str], encoder: Encoder, hardware: Hardware, compute: Compute
) -> None:
    weights, old_weights = encoder.weights_identity(), old_weights_identity(encoder, path)
    identities = {clip_id: source + weights for clip_id, source in media.items()}

    def reuse(clip_id: str, facts: Facts) -> Facts | None:
        is_same = is_made_from(facts, identities[clip_id], media[clip_id] + old_weights)
        return {"identity": identities[clip_id]} if is_same else None

    update_shard(path, encoder.feature_settings(hardware.precision), identities, compute, reuse)
