"""What the workflow gives a system's jobs to read, and where they write."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from avcap.core.clips import Dataset, Source, Unavailable
from avcap.core.progress import track
from avcap.formats.outputs import Hypothesis, write_captions, write_nbest

if TYPE_CHECKING:
    from avcap.formats.store import Store
    from avcap.models.batch import ClipFeatures


@dataclass(frozen=True)
class Inputs:
    captions: Mapping[str, dict[str, list[str]]]  # people's captions of the clips in use, by split and clip id
    feature_shards: Sequence[Sequence[Path]] = ()  # for each of the system's encoders
    made_from: str = ""  # a digest of the job's key and inputs, to name any state for resuming
    is_forced: bool = False  # the user asked that nothing be reused

    pretrained: Path | None = None  # the folder of the system's `pretraining`
    texts: tuple[list[str], list[list[str]]] | None = None  # the training clips' ids, and the groups of captions
    text_vectors: Mapping[str, Path] = field(default_factory=dict)  # of those groups, for each of `text_encoders`
    member_lists: Sequence[Sequence[Path]] = ()  # each member's n-best files

    # These are for `generate` alone.
    frames: Sequence[Path] = ()  # the stores with each clip's length and status
    audio: Sequence[Path] = ()
    locate: Callable[[str], Source] | None = None  # a clip's video file, if the system reads clips
    journal: Path | None = None  # for finished captions, in a folder that all experiments share
    dataset: Dataset | None = None  # if the system has `outside_files`

    def features(self, clip_ids: Iterable[str]) -> dict[str, "ClipFeatures"]:
        """The clips' stored features, mapped into memory and not read."""
        features: dict[str, list] = {clip_id: [] for clip_id in clip_ids}
        for store in self._stores():
            for clip_id, own in features.items():
                try:
                    own.append(store.mapped(clip_id))
                except Unavailable:
                    own.append(None)
        return dict(features)

    def feature_widths(self) -> list[int]:
        return [store[next(iter(store))].shape[1] for store in self._stores()]

    def _stores(self) -> Iterator["Store"]:
        for shards in self.feature_shards:
            from avcap.formats.store import Store  # h5py is slow to import, and many systems read no features

            with Store(*shards) as store:
                yield store


@dataclass(frozen=True)
class Outputs:
    name: str  # the system's
    captions: Mapping[str, Sequence[Path]]  # by split, for each of the system's decodings
    nbest: Mapping[str, Path] = field(default_factory=dict)  # by split
    attention: Mapping[str, Path] = field(default_factory=dict)  # by split
    choices: Sequence[Path] = ()  # for each decoding

    @property
    def splits(self) -> list[str]:
        return list(self.captions)

    def write(self, split: str, lists: Iterable[tuple[str, list[Hypothesis]]], clips: int) -> dict[str, str]:
        """Write the n-best lists as they come, and then the first caption of each, which it returns."""
        best = {}

        def noting_the_best() -> Iterator[tuple[str, list[Hypothesis]]]:
            for clip_id, hypotheses in track(lists, clips, f"{self.name}, {split}"):
                best[clip_id] = hypotheses[0].caption if hypotheses else ""
                yield clip_id, hypotheses

        write_nbest(self.nbest[split], noting_the_best())
        write_captions(self.captions[split][0], best.items())
        return best
