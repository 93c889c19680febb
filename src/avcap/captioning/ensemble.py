"""From clips to captions, by one model or by several that decode together."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from avcap.captioning.model import Model
from avcap.core.clips import Source, Unavailable
from avcap.core.keys import as_key
from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.encoders.extract import audio_features, visual_features
from avcap.formats.outputs import Hypothesis
from avcap.formats.store import Entry
from avcap.media.audio import read_audio
from avcap.settings.hardware import Hardware

Choose = Callable[[Sequence[list[Hypothesis]]], str]  # from each model's list, which may be empty


class Outcome(NamedTuple):
    caption: str | None  # None if no model had anything to read
    cause: Unavailable | None  # what was missing; something lost comes before something absent


class Ensemble:
    """Each network is loaded once, when first needed, and an encoder that models share runs once on each clip."""

    def __init__(self, models: Sequence[Model], choose: Choose, hardware: Hardware) -> None:
        self._models, self._choose, self._hardware = models, choose, hardware
        self._runtime = hardware.start()
        self.encoders = {self._key(encoder): encoder for model in models for encoder in model.encoders}
        self._network = cache(self._load_encoder)
        self._describe = cache(lambda model: model.load(self._runtime))
        self.clips_at_once = self._runtime.batch_size(cpu=min(model.clips_at_once for model in models), gpu=64)
        self.identity = [[model.identity, [*map(self._key, model.encoders)]] for model in models]

    def caption(self, sources: Mapping[str, Source], frame_counts: Mapping[str, int]) -> dict[str, Outcome]:
        entries = {key: self._extract(key, sources, frame_counts) for key in self.encoders}
        lists = []
        for model in self._models:
            own = [entries[self._key(encoder)] for encoder in model.encoders]
            features = {clip_id: [_vectors(entry[clip_id]) for entry in own] for clip_id in sources}
            readable = {clip_id: found for clip_id, found in features.items() if any(x is not None for x in found)}
            lists.append(dict(self._describe(model)(readable)) if readable else {})

        def outcome(clip_id: str) -> Outcome:
            facts = [entry[clip_id].facts for entry in entries.values()]
            causes = [Unavailable(fact["status"], fact["reason"]) for fact in facts if fact["status"] != "ok"]
            hypotheses = [found.get(clip_id, []) for found in lists]
            caption = " ".join(self._choose(hypotheses).split()) if any(hypotheses) else None
            return Outcome(caption, max(causes, key=lambda cause: cause.status == "lost", default=None))

        return {clip_id: outcome(clip_id) for clip_id in sources}

    def _key(self, encoder: VisualEncoder | AudioEncoder) -> str:
        return as_key(features=encoder.feature_settings(self._hardware.precision), weights=encoder.weights_identity())

    def _load_encoder(self, key: str) -> Any:
        encoder = self.encoders[key]
        if isinstance(encoder, AudioEncoder) and not encoder.is_network:
            return encoder.load(None)
        return encoder.load(self._runtime)

    def _extract(self, key: str, sources: Mapping[str, Source], frame_counts: Mapping[str, int]) -> dict[str, Entry]:
        encoder, network, clip_ids = self.encoders[key], self._network(key), list(sources)
        if isinstance(encoder, VisualEncoder):
            return dict(visual_features(clip_ids, encoder, sources.__getitem__, self._hardware, frame_counts, network))
        read = partial(read_audio, rate_hz=encoder.rate_hz, channel=encoder.channel)
        return dict(audio_features(clip_ids, encoder, lambda i: read(sources[i]), self._hardware, network))


def _vectors(entry: Entry) -> np.ndarray | None:
    return entry.values if entry.facts["status"] == "ok" else None
