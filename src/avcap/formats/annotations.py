"""The parsed content of an annotation file: captions, and metadata such as each clip's split and time span."""

from dataclasses import dataclass, field

from avcap.core.clips import Split
from avcap.formats.clip_info import ClipInfo, check_id
from avcap.formats.public_sets import PublicSet

MAX_CAPTION_LENGTH = 10_000  # characters
Span = tuple[float | None, float | None]  # start and end, in seconds
WHOLE: Span = (None, None)


def span_id(clip_id: str, span: Span) -> str:
    """The id `VIDEO_START_END` for one span of a video, in the style of MSVD's ids."""
    start, end = span
    return clip_id if span == WHOLE else f"{clip_id}_{start or 0:.12g}_{'end' if end is None else f'{end:.12g}'}"


@dataclass
class Annotations:
    captions: dict[str, list[str]] = field(default_factory=dict)
    entries: dict[str, ClipInfo] = field(default_factory=dict)
    other_names: dict[str, str] = field(default_factory=dict)  # COCO's numeric image id, or an alias -> clip id
    aliases: dict[str, str] = field(default_factory=dict)  # another common name for a public clip's file -> clip id
    left_out: dict[str, str] = field(default_factory=dict)  # span id -> why its caption was skipped
    public_set: PublicSet = field(default_factory=PublicSet)
    spans: dict[str, dict[Span, list[str]]] = field(default_factory=dict)  # captions by span, for ids with spans

    def add_caption(self, clip_id: str, caption: str, span: Span = WHOLE) -> None:
        """Skips an empty caption. Raises ValueError for a bad one, so that the caller can add the file and line."""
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
        """Copy the captions that `other` lists under `name` to `clip_id`."""
        if name in other.spans or clip_id in self.spans:
            for span, texts in other.spans.get(name, {WHOLE: other.captions[name]}).items():
                self._spans_of(clip_id).setdefault(span, []).extend(texts)
        self.captions.setdefault(clip_id, []).extend(other.captions[name])

    def _spans_of(self, clip_id: str) -> dict[Span, list[str]]:
        if clip_id not in self.spans:
            self.spans[clip_id] = {WHOLE: list(self.captions[clip_id])} if clip_id in self.captions else {}
        return self.spans[clip_id]

    def add_alias(self, alias: str, clip_id: str) -> None:
        if self.aliases.setdefault(alias, clip_id) != clip_id:
            self.aliases[alias] = alias  # it would fit two clips, so it stands for neither

    def split_of(self, clip_id: str) -> Split | None:
        """The split that the file gives a clip, or the video that a span id refers to."""
        info = self.entries.get(clip_id) or self.entries.get(clip_id.rsplit("_", 2)[0])
        return info.split if info else None

    def add_info(self, clip_id: str, info: ClipInfo) -> None:
        earlier = self.entries.setdefault(clip_id, info)
        if earlier.split and info.split and earlier.split != info.split:
            raise ValueError(f"clip {clip_id!r} is in two splits, {earlier.split} and {info.split}.")
        earlier.split, earlier.path = earlier.split or info.split, earlier.path or info.path
        if info.path and info.path != earlier.path:
            earlier.other_path = info.path
        if info.labels != earlier.labels:
            earlier.labels = tuple(dict.fromkeys(earlier.labels + info.labels))
