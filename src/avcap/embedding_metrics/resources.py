"""Gathers what the metrics need to run: the hardware and, for those that look at the clips, their features."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avcap.core.clips import Source, Unavailable
from avcap.core.errors import UserError, some
from avcap.core.progress import track
from avcap.formats.clip_names import ClipNames
from avcap.formats.media_names import find_media
from avcap.metrics.base import Resources
from avcap.metrics.catalog import metric_encoders
from avcap.settings.hardware import Hardware

if TYPE_CHECKING:  # scoring with n-gram metrics does not import the encoders or h5py
    from avcap.encoders.base import VisualEncoder

_SPAN_ID = re.compile(r"(.+)_(\d+(?:\.\d+)?)_(?:(\d+(?:\.\d+)?)|end)")


def gather_resources(
    specs: Iterable[str],
    clips: Collection[str],
    hardware: Hardware,
    stores: Sequence[str | Path],
    media: str | Path | None = None,
) -> Resources:
    """Features come from those of the HDF5 `stores` that a metric's encoder made, or else from the `media` folder."""
    features = {}
    for name, encoder in metric_encoders(specs).items():
        if own := [Path(path) for path in stores if _is_made_by(Path(path), encoder)]:
            features[name] = _stored(own, clips)
        elif media:
            features[name] = _computed(encoder, _sources(Path(media), clips), hardware)
        else:
            settings = encoder.model_dump(exclude={"model"}, exclude_defaults=True)
            options = "".join(f" --set {key}={value}" for key, value in settings.items())
            raise UserError(
                f"{name} compares captions with the clips. Give their folder as --media, or give as --features what "
                f"`avcap features --encoder {encoder.model}{options}` writes."
                + (f" The features in {some([str(path) for path in stores])} have other settings." if stores else "")
            )
    return Resources(hardware.start, features)


def _is_made_by(path: Path, encoder: VisualEncoder) -> bool:
    from avcap.formats.store import Store

    try:
        with Store(path) as store:
            settings = store.settings or {}
    except OSError as error:
        raise UserError(f"Cannot read features from {path}: {error}") from error
    return settings == encoder.feature_settings(settings.get("precision", "auto"))


def _stored(paths: Sequence[Path], clips: Collection[str]) -> dict[str, np.ndarray | None]:
    from avcap.formats.store import Store

    features: dict[str, np.ndarray | None] = dict.fromkeys(clips)
    with Store(*paths) as store:
        names = ClipNames(store)
        if missing := [clip for clip in clips if clip not in names]:
            raise UserError(f"{paths[0]} has no features for {len(missing)} of the clips: {some(missing)}.")
        for clip in clips:
            with suppress(Unavailable):
                features[clip] = store.mapped(names.resolve(clip))
    return features


def _sources(folder: Path, clips: Collection[str]) -> dict[str, Source]:
    """A clip is the file of its name or, for an id VIDEO_START_END with no such file, that span of the video."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    files = find_media(folder)
    names, sources = ClipNames(files), {}
    for clip in clips:
        if clip in names:
            sources[clip] = Source(str(folder / files[names.resolve(clip)]))
        elif (span := _SPAN_ID.fullmatch(clip)) and span[1] in names:
            path, end = folder / files[names.resolve(span[1])], float(span[3]) if span[3] else None
            sources[clip] = Source(str(path), start=float(span[2]), end=end)
    if missing := [clip for clip in clips if clip not in sources]:
        raise UserError(f"{folder} has no file for {len(missing)} of the clips: {some(missing)}.")
    return sources


def _computed(
    encoder: VisualEncoder, sources: Mapping[str, Source], hardware: Hardware
) -> dict[str, np.ndarray | None]:
    from avcap.encoders.extract import file_features

    features = {}
    entries = file_features(sources, encoder, hardware)
    for clip, entry in track(entries, len(sources), encoder.model):
        if entry.facts["status"] == "lost":
            raise UserError(f"Cannot read {sources[clip].location}: {entry.facts['reason']}")
        features[clip] = entry.values if entry.facts["status"] == "ok" else None
    return features
