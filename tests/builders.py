"""Small media files and models for tests."""

import numpy as np
import torch

from avcap.media.writer import write_video
from avcap.models.trained_model import Input, TrainedModel
from avcap.models.vocabulary import Vocabulary
from avcap.settings.captioner import ModelSettings, Reading

TINY = {"projection": 6, "cells": 8, "embedding": 5, "attention": 7}


def tone(seconds, hertz=440, rate=16_000):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def counting_video(path, frames, fps=24, sound=None, rate=16_000):
    """Each frame's number is its stripes, black or white, in binary."""
    stripes = [np.repeat([255 * (number >> bit & 1) for bit in range(10)], 8) for number in range(frames)]
    write_video(path, [np.tile(row[None, :, None], (32, 1, 3)).astype(np.uint8) for row in stripes], fps, sound, rate)
    return path


def frame_number(pixels):
    return sum(int(pixels[16, 8 * bit + 4, 1] > 127) << bit for bit in range(10))


def tiny_system(layers=("projection", "blstm", "none"), words=6, seed=0, **settings):
    """A small captioner with large random weights, so that every term of its equations matters."""
    torch.manual_seed(seed)
    inputs = [Input(name=f"m{k}", width=3 + k, features={}, reading=Reading(layer=x)) for k, x in enumerate(layers)]
    system = TrainedModel.untrained(
        inputs, Vocabulary(f"w{i}" for i in range(words)), ModelSettings(**TINY, **settings)
    )
    for name, tensor in system.captioner.state_dict().items():
        tensor.normal_(1 if name.endswith("scale") else 0, 0.6)
    system.captioner.eval()
    return system


def random_clips(system, count, seed=0):
    """Features of unequal lengths, with some modalities missing."""
    random = np.random.default_rng(seed)
    return [
        [
            random.standard_normal((length, entry.width), np.float32) if (length := random.integers(6)) else None
            for entry in system.inputs
        ]
        for _ in range(count)
    ]
