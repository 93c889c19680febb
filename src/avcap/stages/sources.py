"""Where a job finds its shard's media."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from avcap.core.clips import Source, Unavailable
from avcap.download.receipts import read_receipts

NOT_FETCHED = "its download failed while it was left out; to try again, raise download.attempt"


class ShardSources:
    """The local files that hold the pictures, or the sound, of one shard's clips."""

    def __init__(self, sources: Mapping[str, Source], receipts: Sequence[Path]) -> None:
        fetched = read_receipts(receipts)
        self.found: dict[str, Source | Unavailable] = {}
        for clip_id, source in sources.items():
            if source.kind == "none":
                self.found[clip_id] = Unavailable("absent", "the data set has no videos")
                continue
            outcome = source if source.kind == "file" else fetched.get(source, NOT_FETCHED)
            self.found[clip_id] = Unavailable("lost", outcome) if isinstance(outcome, str) else outcome

    def locate(self, clip_id: str) -> Source:
        found = self.found[clip_id]
        if isinstance(found, Unavailable):
            raise found
        return found
