"""Captions, with whatever else their file says about the clips."""

from dataclasses import dataclass, field

from avcap.formats.entries import ClipAnnotation, check_id

MAX_CAPTION_LENGTH = 10_000  # characters
Span = tuple[float | None, float | None]  # start and end, in seconds
WHOLE: Span = (None, None)


def span_id(clip_id: str, span: Span) -> str:
    """The id of one of a video's several spans, in the style of MSVD's ids."""
    start, end = span
    return clip_id if span == WHOLE else f"{clip_id}_{start or 0:.12g}_{'end' if end is None else f'{end:.12g}'}"


@dataclass
class Annotations:
    captions: dict[str, list[str]] = field(default_factory=dict)
    entries: dict[str, ClipAnnotation] = field(default_factory=dict)
    other_names: dict[str, str] = field(default_factory=dict)  # the id for each of COCO's image numbers
    spans: dict[str, dict[Span, list[str]]] = field(default_factory=dict)  # the captions again, where rows have spans

    def add_caption(self, clip_id: str, caption: str, span: Span = WHOLE) -> None:
        """Empty captions are skipped. A bad one raises ValueError, for the caller to say where it was."""
        if len(caption) > MAX_CAPTION_LENGTH:
            raise ValueError(f"a caption of {clip_id!r} is longer than the limit of {MAX_CAPTION_LENGTH:,} characters.")
        if caption := caption.strip():
            if span != WHOLE or clip_id in self.spans:
                self._spans_of(clip_id).setdefault(span, []).append(caption)
            if clip_id in self.captions:
                self.captions[clip_id].append(caption)
            else:
                self.captions[check_id(clip_id)] = [caption]

    def add_captions_of(self, other: "Annotations", name: str, clip_id: str) -> None:
        """Take over the captions that `other` has under `name`."""
        if name in other.spans or clip_id in self.spans:
            for span, texts in other.spans.get(name, {WHOLE: other.captions[name]}).items():
                self._spans_of(clip_id).setdefault(span, []).extend(texts)
        self.captions.setdefault(clip_id, []).extend(other.captions[name])

    def _spans_of(self, clip_id: str) -> dict[Span, list[str]]:
        if clip_id not in self.spans:
            self.spans[clip_id] = {WHOLE: list(self.captions[clip_id])} if clip_id in self.captions else {}
        return self.spans[clip_id]

    def add_entry(self, clip_id: str, entry: ClipAnnotation) -> None:
        earlier = self.entries.setdefault(clip_id, entry)
        if earlier.split and entry.split and earlier.split != entry.split:
            raise ValueError(f"clip {clip_id!r} is in two splits, {earlier.split} and {entry.split}.")
        earlier.split = earlier.split or entry.split
        if entry.labels != earlier.labels:
            earlier.labels = tuple(dict.fromkeys(earlier.labels + entry.labels))
