"""Which clips the gallery shows, and each system's caption for them."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from avcap.core.clips import Source
from avcap.formats.outputs import read_output
from avcap.formats.store import Store
from avcap.metrics.scorer import Scorer
from avcap.report.previews import Preview, has_sound, preview
from avcap.report.results import read_attention

SAMPLE_CLIPS = 12
EXTREME_CLIPS = 4  # where sound helped most, and as many where it hurt most
LEAST_CHANGE = 0.005  # in CIDEr; a smaller one would be printed as 0.00


class EncoderAttention(NamedTuple):
    encoder: str
    share: float | None  # of the modality attention
    moment: float | None  # the time, in seconds, with the largest temporal attention
    peak: float | None  # that attention weight


class AttendingWord(NamedTuple):
    text: str
    attention: list[EncoderAttention]

    @property
    def strongest(self) -> EncoderAttention:
        return max(self.attention, key=lambda own: own.share or own.peak or 0)


class ScoredCaption(NamedTuple):
    text: str
    cider: float | None
    words: list[AttendingWord]  # empty if the system records no attention


class Card(NamedTuple):
    id: str
    preview: Preview
    references: Sequence[str]
    captions: dict[str, ScoredCaption]  # by system


@dataclass(frozen=True)
class Gallery:
    sample: list[Card]
    helped: list[Card]
    hurt: list[Card]
    gains: dict[str, float]  # CIDEr with sound minus CIDEr without, for each clip that has sound

    @property
    def shows_attention(self) -> bool:
        return any(caption.words for card in self.sample for caption in card.captions.values())


def build_gallery(
    references: Mapping[str, Sequence[str]],
    caption_files: Mapping[str, Sequence[str]],
    attention_files: Mapping[str, Path],
    sound_pair: tuple[str, str] | None,
    videos: Mapping[str, Source],
    pictures: Store,
    sounds: Store,
) -> Gallery:
    captions = {
        system: {clip_id: text for file in files for clip_id, text in read_output(Path(file)).items()}
        for system, files in caption_files.items()
    }
    scorer = Scorer(references, ["cider"]) if len(references) > 1 else None

    def cider(system: str, ids: Sequence[str]) -> dict[str, float]:
        if not (scorer and ids):
            return {}
        return dict(zip(ids, scorer.sentences(ids, [captions[system][i] for i in ids])["cider"].tolist(), strict=True))

    gains: dict[str, float] = {}
    if sound_pair:
        audible = [clip_id for clip_id in references if has_sound(sounds, clip_id)]
        hearing, deaf = (cider(system, audible) for system in sound_pair)
        gains = {clip_id: hearing[clip_id] - deaf[clip_id] for clip_id in hearing}
    helped, hurt = (_extremes(gains, sign) for sign in (1, -1))
    # Chosen by a hash of the ids, so that scores play no part and experiments on one data set show the same clips.
    sample = sorted(sorted(references, key=lambda clip_id: zlib.crc32(clip_id.encode()))[:SAMPLE_CLIPS])

    shown = list(dict.fromkeys([*helped, *hurt, *sample]))
    cards = {i: Card(i, preview(i, videos.get(i), pictures, sounds), references[i], {}) for i in shown}
    for system, texts in captions.items():
        records = read_attention(attention_files[system]) if system in attention_files else ()
        words = {record["id"]: list(_words(record)) for record in records if record["id"] in cards}
        scores = cider(system, shown)
        for clip_id, card in cards.items():
            card.captions[system] = ScoredCaption(texts[clip_id], scores.get(clip_id), words.get(clip_id, []))
    return Gallery([cards[i] for i in sample], [cards[i] for i in helped], [cards[i] for i in hurt], gains)


def _extremes(gains: Mapping[str, float], sign: int) -> list[str]:
    changed = [clip_id for clip_id, gain in gains.items() if sign * gain >= LEAST_CHANGE]
    return sorted(changed, key=lambda clip_id: -sign * gains[clip_id])[:EXTREME_CLIPS]


def _words(record: Mapping[str, Any]) -> Iterator[AttendingWord]:
    columns = [record.get(key, {}) for key in ("attention", "moments", "peaks")]
    encoders = list(columns[0] | columns[1])
    for place, text in enumerate(record["words"] if encoders else ()):
        values = {name: [own[name][place] if name in own else None for own in columns] for name in encoders}
        yield AttendingWord(text, [EncoderAttention(name, *own) for name, own in values.items()])
