"""Naming the sounds in a recording, with any of transformers' audio classifiers."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from avcap.core.errors import UserError
from avcap.encoders.hub import quiet_transformers
from avcap.formats.model_folder import reading
from avcap.hearing.weights import classifier_folder
from avcap.media.audio import DEFAULT_RATE_HZ
from avcap.media.samples import Samples

if TYPE_CHECKING:
    from avcap.kernels.runtime import Runtime

WINDOW = 10 * DEFAULT_RATE_HZ  # the length of AudioSet's clips
MIN_WINDOW = DEFAULT_RATE_HZ // 10
SILENT_PEAK = 33  # -60 dB of full scale
MAX_LABELS = 3  # for each window
MIN_SIGMOID, MIN_SOFTMAX = 0.3, 0.5
AUDIOSET_CLASSES = 527
# AudioSet's classes for speech, which the transcript covers, and for the surroundings, in which nothing happens.
IGNORED = {
    *("Speech", "Male speech, man speaking", "Female speech, woman speaking", "Child speech, kid speaking"),
    *("Conversation", "Narration, monologue", "Speech synthesizer", "Silence", "Sound effect", "Field recording"),
    *("Inside, small room", "Inside, large room or hall", "Inside, public space"),
    *("Outside, urban or manmade", "Outside, rural or natural"),
}


class SoundEvent(NamedTuple):
    start: float  # seconds
    end: float
    labels: list[str]  # as the classifier names them, the likeliest first


def is_silent(samples: np.ndarray) -> bool:
    return not len(samples) or int(samples.max()) - int(samples.min()) <= 2 * SILENT_PEAK


class SoundTagger:
    """It downloads and loads the classifier only when it first meets a sound."""

    def __init__(self, runtime: Runtime, model: str) -> None:
        self._runtime, self._model = runtime, model

    def events(self, samples: Samples, start: float = 0, end: float | None = None) -> list[SoundEvent]:
        """The labels of equal windows between these seconds. Windows with no label are left out."""
        first = round(start * DEFAULT_RATE_HZ)
        last = len(samples) if end is None else min(len(samples), round(end * DEFAULT_RATE_HZ))
        bounds = np.linspace(first, last, math.ceil(max(0, last - first) / WINDOW) + 1, dtype=int).tolist()
        return [
            SoundEvent(left / DEFAULT_RATE_HZ, right / DEFAULT_RATE_HZ, labels)
            for left, right in pairwise(bounds)
            if right - left >= MIN_WINDOW and (labels := self._labels(samples[left:right]))
        ]

    def _labels(self, samples: np.ndarray) -> list[str]:
        import torch

        if is_silent(samples):
            return []
        extractor, network = self._classifier
        wave, config = samples.astype(np.float32) / 32_768, network.config
        if extractor.sampling_rate != DEFAULT_RATE_HZ:
            from scipy.signal import resample_poly

            wave = resample_poly(wave, extractor.sampling_rate, DEFAULT_RATE_HZ)
        inputs = extractor(wave, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        with torch.inference_mode():
            logits = network(**inputs.to(self._runtime.device)).logits[0]
        # AudioSet's classes overlap, though the configurations of its published classifiers do not say so.
        is_multi_label = config.problem_type == "multi_label_classification" or len(logits) == AUDIOSET_CLASSES
        scores, least = (logits.sigmoid(), MIN_SIGMOID) if is_multi_label else (logits.softmax(0), MIN_SOFTMAX)
        ranked = scores.argsort(descending=True)[: int((scores >= least).sum())].tolist()
        return [label for index in ranked if (label := config.id2label[index]) not in IGNORED][:MAX_LABELS]

    @cached_property
    def _classifier(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoFeatureExtractor, AutoModelForAudioClassification

        from avcap.kernels.layers import speed_up_linear_layers

        folder = classifier_folder(self._model)
        with reading(folder, "the classifier"), quiet_transformers():
            extractor = AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=False)
            network, report = AutoModelForAudioClassification.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        # transformers fills what is missing with random weights. The mask's embedding is used only in training.
        if missing := [key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")]:
            raise UserError(f"{self._model} is not an audio classifier: its weights lack {min(missing)}.")
        speed_up_linear_layers(network.to(self._runtime.device).eval(), self._runtime)
        return extractor, network
