"""Scores with what a paper needs beside them: confidence intervals, paired tests, and a signature of the setup."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from avcap.core.errors import UserError, some
from avcap.formats.outputs import read_output
from avcap.metrics import bootstrap
from avcap.metrics.base import NO_RESOURCES, Resources
from avcap.metrics.catalog import NamedMetric, find_metrics
from avcap.metrics.language import ENGLISH, choose_tokenizer
from avcap.metrics.official import OfficialScorer
from avcap.metrics.scorer import Scorer, check_ids
from avcap.metrics.settings import ScoreSettings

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

    def __init__(
        self,
        references: Mapping[str, Sequence[str]],
        split: str,
        settings: ScoreSettings,
        resources: Resources = NO_RESOURCES,
    ) -> None:
        self._split, self._settings = split, settings
        self._clips = dict.fromkeys(sorted(references))  # so that resampling does not depend on a file's order
        self._tokenizer = tokenizer = choose_tokenizer(settings.tokenizer, references)
        self._metrics = find_metrics(settings.metrics)
        undefined = {name: why for name, metric in self._metrics.items() if (why := self._why_undefined(metric))}
        specs = [metric.spec for name, metric in self._metrics.items() if name not in undefined]
        self._scorer = Scorer(references, specs, resources, tokenizer)
        self._official = (
            OfficialScorer(references, list(self._scorer.metrics), tokenizer) if settings.official else None
        )
        self._signature = self._sign(references)
        notes = [*undefined.values(), *self._notes_on_length(references), *self._notes_on_pictures(resources)]
        self._note = " ".join(notes)

    def _why_undefined(self, metric: NamedMetric) -> str:
        if metric.english_only and self._tokenizer is not ENGLISH:
            cure = f"Name a model for their language, as {metric.name}=MODEL."
            cure = cure if metric.has_network else "To compute it as pycocoevalcap would, choose the tokenizer ptb."
            return f"{metric.title} does not apply: it is made for English, and the references are not English. {cure}"
        return ONE_CLIP_NOTE if metric.name == "cider" and len(self._clips) == 1 else ""

    def _notes_on_length(self, references: Mapping[str, Sequence[str]]) -> Iterator[str]:
        """BLEU-n is a geometric mean that includes the share of matching n-grams, and so is 0 if there are none."""
        for order in range(2, 5):
            is_too_short = (len(self._tokenizer.split(text)) < order for own in references.values() for text in own)
            if f"bleu{order}" in self._metrics and all(is_too_short):
                yield f"BLEU-{order} is near 0 even for right captions, since every reference has under {order} words."

    def _notes_on_pictures(self, resources: Resources) -> Iterator[str]:
        for name, features in resources.features.items():
            if name in self._scorer.metrics and (blind := [clip for clip in self._clips if features[clip] is None]):
                yield f"Clips without pictures have a {self._metrics[name].title} of 0: {some(blind)}."

    def _sign(self, references: Mapping[str, Sequence[str]]) -> str:
        texts = [[clip, sorted(normalize("NFC", text) for text in references[clip])] for clip in self._clips]
        package, settings = "pycocoevalcap" if self._official else "avcap", self._settings
        fields = {package: version(package), "tok": self._tokenizer.name}
        fields["meteor"] = "1.5" if self._tokenizer is ENGLISH else "none"
        for name, metric in self._scorer.metrics.items():
            if parts := [part for part in (metric.signature(), self._metrics[name].identity[:8]) if part]:
                fields[name] = "+".join(parts)
        fields |= {
            "split": self._split,
            "clips": str(len(references)),
            "refs": sha256(json.dumps(texts).encode()).hexdigest()[:8],
            "bootstrap": str(settings.bootstrap_samples),
            "ci": f"{settings.confidence:g}",
            "seed": str(settings.seed),
        }
        return "|".join(f"{key}:{value}" for key, value in fields.items())

    def evaluate(self, captions: Path | Mapping[str, str], system: str = "", decoding: str = "given") -> Evaluation:
        """`captions` is a caption for each id, or a file of them. Of an n-best list, the first hypothesis counts."""
        if isinstance(captions, Path):
            source, system, captions = str(captions), system or captions.stem, read_output(captions)
        else:
            source = system or "The system"
        check_ids(captions, self._clips, source)
        ordered = [captions[clip] for clip in self._clips]
        statistics = self._scorer.statistics(list(self._clips), ordered)
        scores: dict[str, float | None] = dict.fromkeys(self._metrics) | self._scorer.total(statistics)
        if self._official:
            scores |= self._official.corpus(captions)
        resampled = {}
        if statistics and len(ordered) > 1 and self._settings.bootstrap_samples:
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
            empty_captions=sum(not self._tokenizer.split(caption) for caption in ordered),
            signature=self._signature,
            note=self._note,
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
