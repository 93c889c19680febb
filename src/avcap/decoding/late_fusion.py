"""Late fusion: MBR over several systems' n-best lists. The workflow, `avcap mbr` and `avcap caption` all use this."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from avcap.core.errors import UserError, some
from avcap.core.prefetch import each_ahead
from avcap.core.progress import track
from avcap.decoding.mbr import choose
from avcap.formats.clip_names import ClipNames
from avcap.formats.columns import Columns
from avcap.formats.outputs import Hypothesis
from avcap.formats.system_outputs import SystemOutput
from avcap.metrics.base import Resources, UtilityContext
from avcap.metrics.catalog import find_utility
from avcap.metrics.cider import Idf
from avcap.metrics.scorer import Scorer
from avcap.settings.scoring import MbrSettings

T = TypeVar("T")
Lists = Sequence[Sequence[Hypothesis]]  # of one clip: each member's, which may be empty


class MemberLists:
    """The members' n-best files. They stay on disk, so memory holds only the clips under way."""

    def __init__(self, files: Sequence[Sequence[Path]], threads: int, columns: Columns | None = None) -> None:
        first = SystemOutput(files[0], None, columns)  # clips go by the first member's names for them
        self.outputs = [first, *(SystemOutput(own, ClipNames(first), columns) for own in files[1:])]
        self.clips = dict.fromkeys(clip for output in self.outputs for clip in output).keys()
        self._threads = threads

    def __getitem__(self, clip: str) -> Lists:
        return [output[clip] if clip in output else [] for output in self.outputs]  # noqa: SIM401

    def require(self, clips: Collection[str]) -> None:
        for output in self.outputs:
            if missing := [clip for clip in clips if clip not in output]:
                raise UserError(f"{output.name} has no hypotheses for {len(missing)} of the clips: {some(missing)}.")

    def map(self, function: Callable[[str, Lists], T], clips: Collection[str]) -> Iterator[T]:
        def of_clip(clip: str) -> T:
            try:
                return function(clip, self[clip])
            except UserError as error:
                raise UserError(f"Clip {clip!r}: {error}") from error

        return track(each_ahead(of_clip, clips, self._threads), len(clips), "MBR")

    def screen(
        self, share: float, metric: str, validation: Mapping[str, Sequence[str]], resources: Resources
    ) -> list[bool]:
        """Whether each member's first captions score at least `share` of the best member's."""
        shared = {clip: own for clip, own in validation.items() if all(clip in output for output in self.outputs)}
        if not share or not shared:
            return [True] * len(self.outputs)
        scorer = Scorer(shared, [metric], resources)
        scores = [score for own in self.outputs for score in scorer.corpus(own.first_captions(shared)).values()]
        return [score >= share * max(scores) for score in scores]


class Tuning(NamedTuple):
    scale: float
    scores: dict[float, float]  # on the validation clips, for each scale tried
    captions: dict[str, str]  # of the validation clips, at the chosen scale


class LateFusion:
    def __init__(
        self,
        utility: str,
        weights: Sequence[float],
        settings: MbrSettings,
        idf: Callable[[], Idf],
        resources: Resources,
    ) -> None:
        """A member of weight 0 is left out."""
        self._utility = find_utility(utility).load(resources).utility(UtilityContext(idf, settings.bleu_smoothing))
        self._weights, self._settings, self._resources = weights, settings, resources

    def choose(self, clip: str, lists: Lists, scale: float) -> str:
        return self._choose_at(clip, lists, [scale])[0]

    def tune(self, members: MemberLists, metric: str, validation: Mapping[str, Sequence[str]]) -> Tuning:
        """The scale that gives the best `metric` on those validation clips that any member has."""
        scales = self._settings.scales if self._settings.scale == "auto" else (self._settings.scale,)
        references = {clip: captions for clip, captions in validation.items() if clip in members.clips}
        if not references:
            return Tuning(scales[0], {}, {})
        by_scale = zip(*members.map(partial(self._choose_at, scales=scales), references), strict=True)
        captions = {x: dict(zip(references, own, strict=True)) for x, own in zip(scales, by_scale, strict=True)}
        scorer = Scorer(references, [metric], self._resources)
        scores = {scale: score for scale, own in captions.items() for score in scorer.corpus(own).values()}
        best = max(scores, key=scores.__getitem__)
        return Tuning(best, scores, captions[best])

    def _choose_at(self, clip: str, lists: Lists, scales: Sequence[float]) -> list[str]:
        weighted = zip(self._weights, lists, strict=True)
        return choose(weighted, self._utility, scales, self._settings.length_normalisation, clip)
