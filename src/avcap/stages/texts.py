"""The stages that gather text and embed it."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from avcap.core.atomic import atomic_path, write_text
from avcap.encoders.catalog import make_encoder
from avcap.encoders.xclip import XClip
from avcap.retrieval.collection import CaptionsByClip, gather
from avcap.retrieval.dual_encoders import Aligned, aligned, is_estimated, tower_folder
from avcap.settings.hardware import Hardware
from avcap.settings.texts import TextSettings


def write_texts(path: Path, locations: Sequence[str], train: CaptionsByClip, held_out: CaptionsByClip) -> None:
    write_text(path, json.dumps({"train": list(train), "groups": gather(locations, train, held_out)}))


def read_texts(path: Path) -> tuple[list[str], list[list[str]]]:
    """The training clips' ids, and the groups of captions. The first groups are those clips'."""
    stored = json.loads(path.read_bytes())
    return stored["train"], stored["groups"]


def fetch_towers(texts: Path, key: Mapping[str, Any]) -> None:
    encoder, settings = _tower(key)
    tower_folder(encoder.weights, type(encoder))
    if is_estimated(encoder, len({text for group in read_texts(texts)[1] for text in group}), settings):
        tower_folder(settings.guide, XClip)


def write_vectors(path: Path, texts: Path, key: Mapping[str, Any], hardware: Hardware) -> None:
    from avcap.formats.resumable import parts_folder
    from avcap.retrieval.embedding import embed_groups

    resume = parts_folder(path)
    vectors = embed_groups(read_texts(texts)[1], *_tower(key), hardware, resume)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.save(file, vectors)
    shutil.rmtree(resume)


def _tower(key: Mapping[str, Any]) -> tuple[Aligned, TextSettings]:
    return aligned(make_encoder(key["encoder"]["model"], key["encoder"])), TextSettings(**key["texts"])
