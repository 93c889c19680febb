"""Late integration: MBR over several systems' n-best files, one clip at a time."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from avcap.core.atomic import write_text
from avcap.core.errors import UserError, some
from avcap.core.prefetch import each_ahead
from avcap.core.progress import track
from avcap.formats.clip_names import ClipNames
from avcap.formats.outputs import Hypothesis, write_captions
from avcap.formats.system_outputs import SystemOutput
from avcap.metrics.base import Utility
from avcap.metrics.catalog import find_utility
from avcap.metrics.scorer import Scorer
from avcap.search.mbr import choose, idf_of, make_utility
from avcap.settings.scoring import MbrSettings

CHOICES_VERSION = 1


@dataclass(eq=False)
class Member:
    lists: SystemOutput
    weight: float


class Tuning(NamedTuple):
    scale: float
    scores: dict[float, float]  # on the validation clips, for each scale tried
    captions: dict[str, str]  # of the validation clips, at the chosen scale


class Committee:
    """Systems that decode together. Their lists stay on disk, so memory holds only the clips under way."""

    def __init__(
        self, nbest: Sequence[Sequence[Path]], weights: Sequence[float], settings: MbrSettings, threads: int
    ) -> None:
        if len(weights) != len(nbest):
            raise UserError(f"There are {len(weights)} weights for {len(nbest)} systems. Give one for each.")
        if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
            raise UserError(f"Weights must be 0 or more, and at least one above 0, but they are {list(weights)}.")
        self._members: list[Member] = []
        for paths, weight in zip(nbest, weights, strict=True):
            if weight:  # clips go by the first system's names for them
                names = ClipNames(self._members[0].lists) if self._members else None
                self._members.append(Member(SystemOutput(paths, names), weight))
        self._settings = settings
        self._threads = threads
        self.clips = dict.fromkeys(clip for member in self._members for clip in member.lists).keys()

    def require(self, clips: Iterable[str]) -> None:
        """Refuse to go on unless every system has each of `clips`."""
        wanted = list(clips)
        for member in self._members:
            if missing := [clip for clip in wanted if clip not in member.lists]:
                name = member.lists.name
                raise UserError(f"{name} has no hypotheses for {len(missing)} of the clips: {some(missing)}.")

    def lists(self, clip: str) -> list[tuple[float, list[Hypothesis]]]:
        """The weight and hypotheses of each system that has the clip."""
        return [(member.weight, member.lists[clip]) for member in self._members if clip in member.lists]

    def screen(self, share: float, metric: str, validation: Mapping[str, Sequence[str]]) -> list[str]:
        """Dismiss the members whose first captions score below `share` of the best member's, and name them."""
        shared = {clip: own for clip, own in validation.items() if all(clip in m.lists for m in self._members)}
        if not share or not shared:
            return []
        scorer = Scorer(shared, [metric])
        scores = {m: scorer.corpus(m.lists.first_captions(shared))[find_utility(metric).name] for m in self._members}
        self._members = [member for member, score in scores.items() if score >= share * max(scores.values())]
        return [member.lists.name for member in scores if member not in self._members]

    def tune(self, utility: Utility, metric: str, validation: Mapping[str, Sequence[str]]) -> Tuning:
        """The scale that gives the best `metric` on those validation clips that any system has."""
        scales = self._settings.scales if self._settings.scale == "auto" else (self._settings.scale,)
        references = {clip: captions for clip, captions in validation.items() if clip in self.clips}
        if not references:
            return Tuning(scales[0], {}, {})
        scorer = Scorer(references, [metric])
        by_scale = zip(scales, zip(*self._choose(references, utility, scales), strict=True), strict=True)
        outputs = {scale: dict(zip(references, captions, strict=True)) for scale, captions in by_scale}
        scores = {scale: scorer.corpus(captions)[find_utility(metric).name] for scale, captions in outputs.items()}
        best = max(scores, key=scores.__getitem__)
        return Tuning(best, scores, outputs[best])

    def decode(self, clips: Sequence[str], utility: Utility, scale: float) -> Iterator[tuple[str, str]]:
        return zip(clips, (caption for [caption] in self._choose(clips, utility, [scale])), strict=True)

    def _choose(self, clips: Collection[str], utility: Utility, scales: Sequence[float]) -> Iterator[list[str]]:
        def one(clip: str) -> list[str]:
            try:
                return choose(self.lists(clip), utility, scales, self._settings.length_normalisation)
            except UserError as error:
                raise UserError(f"Clip {clip!r}: {error}") from error

        return track(each_ahead(one, clips, self._threads), len(clips), "MBR")


def integrate(
    nbest: Sequence[Sequence[Path]],
    weights: Sequence[float],
    utility: str,
    settings: MbrSettings,
    training_captions: Mapping[str, list[str]],
    validation: Mapping[str, list[str]],
    test_ids: Sequence[str],
    outputs: Mapping[str, Path],
    choices: Path,
    threads: int,
    screen: float = 0,
) -> None:
    """Write the validation and test captions to `outputs`, and how the scale was chosen to `choices`.

    `nbest` has the files of each system. Each must have every test clip. A validation clip is decoded from the systems
    that have it, and left out if none does.
    """
    committee = Committee(nbest, weights, settings, threads)
    committee.require(test_ids)
    left_out = committee.screen(screen, utility, validation)
    all_pairs = make_utility(utility, settings, lambda: idf_of(training_captions.values()))
    tuning = committee.tune(all_pairs, utility, validation)
    write_captions(outputs["val"], tuning.captions.items())
    write_captions(outputs["test"], committee.decode(test_ids, all_pairs, tuning.scale))
    record = {
        "version": CHOICES_VERSION,
        "utility": find_utility(utility).utility_name,
        "metric": find_utility(utility).name,
        "scale": tuning.scale,
        "left_out": left_out,
        "validation_clips": len(tuning.captions),
        "tried": [{"scale": scale, "score": score} for scale, score in tuning.scores.items()],
    }
    write_text(choices, json.dumps(record, indent=2) + "\n")
