"""Scores with what a paper needs beside them: confidence intervals, paired tests, and a signature of the setup."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from avcap.core.errors import UserError
from avcap.formats.outputs import read_output
from avcap.metrics import bootstrap
from avcap.metrics.official import OfficialScorer
from avcap.metrics.scorer import Scorer, check_ids
from avcap.metrics.settings import ScoreSettings
from avcap.metrics.tokenizer import tokenize

ONE_CLIP_NOTE = "CIDEr is undefined for a single clip: it weighs words by how few of the clips' references use them."


@dataclass(frozen=True)
class Evaluation:
    system: str
    decoding: str
    split: str
    clips: int
    scores: dict[str, float | None]  # None where a metric is undefined; `note` says why
    intervals: dict[str, tuple[float, float]]  # empty for a single clip, or with no bootstrap samples
    empty_captions: int
    signature: str
    note: str
    resampled: dict[str, np.ndarray] = field(repr=False, compare=False)  # each metric's bootstrap samples

    def as_dict(self) -> dict[str, Any]:
        """A row of scores.csv or of JSON. All evaluations with the same metrics have the same keys."""
        row = {"system": self.system, "decoding": self.decoding, "split": self.split, "clips": self.clips} | self.scores
        for name in self.scores:
            row[f"{name}_low"], row[f"{name}_high"] = self.intervals.get(name, (None, None))
        return row | {"empty_captions": self.empty_captions, "signature": self.signature, "note": self.note}


class Comparison(NamedTuple):
    difference: float  # the system's score minus the baseline's
    p_value: float


class Evaluator:
    """Evaluates any number of systems against one set of references."""

    def __init__(self, references: Mapping[str, Sequence[str]], split: str, settings: ScoreSettings) -> None:
        self._split, self._settings = split, settings
        self._scorer = Scorer(references, settings.metrics)
        self._official = OfficialScorer(references, list(self._scorer.metrics)) if settings.official else None
        self._clips = dict.fromkeys(sorted(references))  # so that resampling does not depend on a file's order
        digest = sha256(json.dumps([[clip, sorted(references[clip])] for clip in self._clips]).encode()).hexdigest()
        package = "pycocoevalcap" if settings.official else "avcap"
        self._signature = (
            f"{package}:{version(package)}|tok:ptb-3.4.1|meteor:1.5|split:{split}|clips:{len(references)}"
            f"|refs:{digest[:8]}|bootstrap:{settings.bootstrap_samples}|ci:{settings.confidence:g}|seed:{settings.seed}"
        )

    def evaluate(self, captions: Path | Mapping[str, str], system: str = "", decoding: str = "given") -> Evaluation:
        """`captions` is a caption for each id, or a file of them. Of an n-best list, the first hypothesis counts."""
        if isinstance(captions, Path):
            source, system, captions = str(captions), system or captions.stem, read_output(captions)
        else:
            source = system or "The system"
        check_ids(captions, self._clips, source)
        ordered = [captions[clip] for clip in self._clips]
        statistics = self._scorer.statistics(list(self._clips), ordered)
        scores: dict[str, float | None] = {**self._scorer.total(statistics)}
        if self._official:
            scores |= self._official.corpus(captions)
        resampled, note = {}, ""
        if len(ordered) == 1 and "cider" in scores:
            scores["cider"], note = None, ONE_CLIP_NOTE
        if len(ordered) > 1 and self._settings.bootstrap_samples:
            resampled = bootstrap.resample(
                self._scorer.metrics, statistics, self._settings.bootstrap_samples, self._settings.seed
            )
        return Evaluation(
            system=system,
            decoding=decoding,
            split=self._split,
            clips=len(ordered),
            scores=scores,
            intervals={name: bootstrap.interval(draws, self._settings.confidence) for name, draws in resampled.items()},
            empty_captions=sum(not tokenize(caption) for caption in ordered),
            signature=self._signature,
            note=note,
            resampled=resampled,
        )


def compare(system: Evaluation, baseline: Evaluation) -> dict[str, Comparison]:
    """The paired bootstrap test, for each metric that has an interval."""
    if system.signature != baseline.signature:
        raise UserError(f"Paired tests need one signature, not {system.signature} and {baseline.signature}.")
    return {
        name: Comparison(
            (system.scores[name] or 0) - (baseline.scores[name] or 0),
            bootstrap.p_value(draws - baseline.resampled[name]),
        )
        for name, draws in system.resampled.items()
        if name in baseline.resampled
    }
