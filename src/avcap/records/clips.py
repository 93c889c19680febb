"""Which stored entries of a clip still hold. These attributes of an entry decide:

- `identity` is the fingerprint of what it was made from;
- `source` is the same, but stays as it was first written, since later results refer to it;
- `reader` is the version of the code that decoded the media, and `place` the path and span of its file.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from avcap.core.clips import Source, Unavailable
from avcap.core.fingerprints import MISSING
from avcap.encoders.base import AudioEncoder, Encoder, VisualEncoder
from avcap.formats.store import Entry
from avcap.media.audio import read_audio
from avcap.media.findings import Findings, losing_only_this_clip
from avcap.media.frames import read_frames
from avcap.records.adoption import old_identity

READER = 2
Facts = Mapping[str, Any]


def is_made_from(facts: Facts, identity: str, in_old_form: str) -> bool:
    return facts["identity"] == identity if "identity" in facts else facts["source"] == in_old_form


def seen_by(encoder: Encoder, facts: Facts) -> str:
    """What an encoder's features of a probed clip are made from."""
    is_reshaped = getattr(encoder, "keeps_shape", False) and "aspect" in facts.get("corrected", "")
    return facts["source"] + (" aspect" if is_reshaped else "")


def is_read_as_before(source: Source, encoder: VisualEncoder | AudioEncoder) -> bool:
    """Whether release 0.2.0 gave this encoder the right input for this file. It is decoded to find out."""
    findings = Findings()
    try:
        with losing_only_this_clip():
            if isinstance(encoder, AudioEncoder):
                return not read_audio(source).findings.corrections
            sum(1 for _ in read_frames(source, lambda _: False, findings))
    except Unavailable as cause:
        return cause.status == "absent"
    return not findings.corrections - (set() if encoder.keeps_shape else {"aspect"})


class ProbedClips:
    """For the frames and audio stages. A file that is absent, as on an unplugged drive, has not changed."""

    def __init__(self, sources: Mapping[str, Source | Unavailable], identities: Mapping[str, str]) -> None:
        self._sources, self._identities = sources, identities
        self._first_written: dict[str, str] = {}  # `source`, where only the reader is newer than an entry
        self.kept: set[str] = set()  # although their files are absent

    def reuse(self, clip_id: str, facts: Facts) -> Facts | None:
        source, identity = self._sources[clip_id], self._identities[clip_id]
        if not isinstance(source, Source):
            return None
        if identity.startswith(MISSING):
            if not facts.get("place", facts["source"]).startswith(_place(source)):
                return None
            self.kept.add(clip_id)
            return {}
        if not is_made_from(facts, identity, old_identity(source)):
            return None
        if facts.get("reader") != READER:
            self._first_written[clip_id] = facts["source"]
            return None
        return {"place": _place(source)}

    def labelled(self, entries: Iterable[tuple[str, Entry]]) -> Iterator[tuple[str, Entry]]:
        for clip_id, entry in entries:
            source, facts = self._sources[clip_id], {"reader": READER, **entry.facts}
            # The aspect ratio matters to some encoders only, which `seen_by` tells apart.
            if clip_id in self._first_written and facts.get("corrected", "aspect") == "aspect":
                facts["source"] = self._first_written[clip_id]
            yield (
                clip_id,
                Entry(entry.values, facts | ({"place": _place(source)} if isinstance(source, Source) else {})),
            )


def _place(source: Source) -> str:
    """As the `source` of release 0.2.0 begins."""
    return f"({source.location!r}, {source.start!r}, {source.end!r},"
