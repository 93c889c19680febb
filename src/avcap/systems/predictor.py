"""From media files to a system's captions, with no stored features in between."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from avcap.core.clips import Source, Unavailable
from avcap.encoders.base import AudioEncoder
from avcap.encoders.extract import file_features
from avcap.formats.store import Entry
from avcap.pretrained.answers import Unanswered
from avcap.settings.hardware import Hardware
from avcap.systems.base import Describe, System, has_input


class Prediction(NamedTuple):
    caption: str | None  # None if the system had nothing to read
    cause: Unavailable | None  # what the clip lacked; a lost track is reported before an absent one


class Predictor:
    """Each network is loaded once, when first needed. An encoder that members share runs once on each clip."""

    def __init__(self, system: System, hardware: Hardware) -> None:
        self._system, self._hardware, self._runtime = system, hardware, hardware.start()
        self._keys = [system.encoder_key(encoder) for encoder in system.encoders.values()]
        self.encoders = dict(zip(self._keys, system.encoders.values(), strict=True))
        self._network = cache(self._load_encoder)
        on_cpu = min(own.clips_at_once for own in system.members or [system])
        self.clips_at_once = self._runtime.batch_size(cpu=on_cpu, gpu=64)

    def caption(self, sources: Mapping[str, Source], frame_counts: Mapping[str, int]) -> dict[str, Prediction]:
        entries = {
            key: dict(file_features(sources, encoder, self._hardware, frame_counts, self._network(key)))
            for key, encoder in self.encoders.items()
        }
        features = {clip_id: [_vectors(entries[key][clip_id]) for key in self._keys] for clip_id in sources}
        readable = {clip_id: own for clip_id, own in features.items() if has_input(own)}
        lists, unanswered = self._nbest_lists(readable)

        def prediction(clip_id: str) -> Prediction:
            if clip_id in unanswered:
                return Prediction(None, unanswered[clip_id])
            facts = [entry[clip_id].facts for entry in entries.values()]
            causes = [Unavailable(fact["status"], fact["reason"]) for fact in facts if fact["status"] != "ok"]
            caption = " ".join(lists[clip_id][0].caption.split()) if lists.get(clip_id) else None
            return Prediction(caption, max(causes, key=lambda cause: cause.status == "lost", default=None))

        return {clip_id: prediction(clip_id) for clip_id in sources}

    def _nbest_lists(self, clips: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Unavailable]]:
        """With the reason for each clip that a model refused or failed on."""
        lists: dict[str, Any] = {}
        unanswered: dict[str, Unavailable] = {}
        while waiting := {i: own for i, own in clips.items() if i not in lists and i not in unanswered}:
            try:
                lists.update(self._describe(waiting))
                break
            except Unanswered as error:  # a late fusion has then yielded nothing, and is asked again for the others
                unanswered.update(error.causes)
        return lists, unanswered

    @cached_property
    def _describe(self) -> Describe:
        return self._system.load(self._runtime)

    def _load_encoder(self, key: str) -> Any:
        encoder = self.encoders[key]
        if isinstance(encoder, AudioEncoder) and not encoder.is_network:
            return encoder.load(None)
        return encoder.load(self._runtime)


def _vectors(entry: Entry) -> np.ndarray | None:
    return entry.values if entry.facts["status"] == "ok" else None
