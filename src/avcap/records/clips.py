"""Deciding whether a clip's stored entry can be reused, from these attributes of the entry:

- `identity`: the fingerprint of what it was made from;
- `source`: that fingerprint when the entry was first written. It is never updated, because features refer to it;
- `reader`: the version of the code that decoded the media; and `place`: the path and time span of its file.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from avcap.core.clips import Source, Unavailable
from avcap.core.fingerprints import MISSING, identity
from avcap.encoders.base import AudioEncoder, Encoder, VisualEncoder
from avcap.formats.store import Entry
from avcap.media.audio import read_audio
from avcap.media.findings import Findings, losing_only_this_clip
from avcap.media.frames import read_frames
from avcap.records.adoption import old_identity

READER = 2
Facts = Mapping[str, Any]


def is_made_from(facts: Facts, fingerprint: str, in_old_form: str) -> bool:
    return facts["identity"] == fingerprint if "identity" in facts else facts["source"] == in_old_form


def seen_by(encoder: Encoder, facts: Facts) -> str:
    """The fingerprint of a probed clip as this encoder's input. An aspect correction affects only some encoders."""
    is_reshaped = getattr(encoder, "keeps_shape", False) and "aspect" in facts.get("corrected", "")
    return facts["source"] + (" aspect" if is_reshaped else "")


def is_read_as_before(source: Source, encoder: VisualEncoder | AudioEncoder) -> bool:
    """Decode the file to find out whether release 0.2.0 gave this encoder the same input as today's reader does."""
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
    """Reuse for the frames and audio stages. A missing file, as on an unplugged drive, counts as unchanged."""

    def __init__(self, sources: Mapping[str, Source | Unavailable]) -> None:
        self._sources = sources
        self.identities = {i: identity(own) if isinstance(own, Source) else own.reason for i, own in sources.items()}
        self._first_written: dict[str, str] = {}  # the `source` of entries redone only for a newer reader
        self.kept: set[str] = set()  # clips that are reused although their files are missing

    def reuse(self, clip_id: str, facts: Facts) -> Facts | None:
        source, fingerprint = self._sources[clip_id], self.identities[clip_id]
        if not isinstance(source, Source):
            return None
        if fingerprint.startswith(MISSING):
            if not facts.get("place", facts["source"]).startswith(_place(source)):
                return None
            self.kept.add(clip_id)
            return {}
        if not is_made_from(facts, fingerprint, old_identity(source)):
            return None
        if facts.get("reader") != READER:
            self._first_written[clip_id] = facts["source"]
            return None
        return {"place": _place(source)}

    def labelled(self, entries: Iterable[tuple[str, Entry]]) -> Iterator[tuple[str, Entry]]:
        for clip_id, entry in entries:
            source, facts = self._sources[clip_id], {"reader": READER, **entry.facts}
            # If nothing but the aspect was corrected, keep `source`, so that features are reused. See `seen_by`.
            if clip_id in self._first_written and facts.get("corrected", "aspect") == "aspect":
                facts["source"] = self._first_written[clip_id]
            if isinstance(source, Source):
                facts["place"] = _place(source)
            yield clip_id, Entry(entry.values, facts)


def _place(source: Source) -> str:
    """The path and span, spelt like the start of a `source` written by release 0.2.0, so that either can be matched."""
    return f"({source.location!r}, {source.start!r}, {source.end!r},"
