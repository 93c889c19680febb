"""Writing small annotation files and media, and loading them as a data set."""

import json
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from avcap.datasets.load import load_dataset
from avcap.settings.dataset import DatasetSettings


def write(name, *lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(lines), encoding="utf-8")
    return name


def write_json(name, content):
    return write(name, json.dumps(content, ensure_ascii=False))


def write_sound(name, seconds):
    """Each file has its own content, so that none is taken for a copy of another."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(name, 1000, np.random.default_rng(list(name.encode())).integers(99, size=1000 * seconds, dtype="i2"))


def load(**settings):
    return load_dataset(DatasetSettings(**settings))


def summary(dataset):
    """For each clip: its split, location, start, end and captions."""
    return {
        clip.id: (clip.split, clip.video.location, clip.video.start, clip.video.end, *dataset.captions[clip.id])
        for clip in dataset.clips
    }
