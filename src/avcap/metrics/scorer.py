"""Scoring any number of systems against one set of references."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from avcap.core.errors import UserError, some
from avcap.metrics.base import NO_RESOURCES, Resources
from avcap.metrics.catalog import DEFAULT_METRICS, find_metrics
from avcap.metrics.language import ENGLISH, Tokenizer, choose_tokenizer, warn_if_english_only
from avcap.metrics.sentences import References, Sentences


class Scorer:
    """Takes raw text, and gives scores by each metric's name. CIDEr's IDF comes from all of `references`."""

    def __init__(
        self,
        references: Mapping[str, Sequence[str]],
        metrics: Sequence[str] = DEFAULT_METRICS,
        resources: Resources = NO_RESOURCES,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        """By default, the tokeniser is chosen by the language of the references."""
        named = find_metrics(metrics)
        self.metrics = {name: metric.load(resources) for name, metric in named.items()}
        if not references:
            raise UserError("There are no reference captions to score against.")
        bare = [clip for clip, captions in references.items() if not captions]
        if bare and any(metric.needs_references for metric in self.metrics.values()):
            raise UserError(f"These clips have no reference caption: {some(bare)}.")
        self._indices = {clip: index for index, clip in enumerate(references)}
        self._tokenizer = tokenizer or choose_tokenizer("auto", references)
        if self._tokenizer is not ENGLISH:
            warn_if_english_only(named.values())
        tokenized = References(references.values(), self._tokenizer.split, list(references))
        self._prepared = {name: metric.prepare(tokenized) for name, metric in self.metrics.items()}

    def corpus(self, captions: Mapping[str, str]) -> dict[str, float]:
        """Each metric over all clips. `captions` must have exactly the references' ids."""
        check_ids(captions, self._indices)
        return self.total(self.statistics(list(captions), list(captions.values())))

    def sentences(self, clips: Sequence[str], captions: Sequence[str]) -> dict[str, np.ndarray]:
        """Each metric for each caption on its own. Clips may be repeated or left out."""
        statistics = self.statistics(clips, captions)
        return {name: metric.from_statistics(statistics[name]) for name, metric in self.metrics.items()}

    def statistics(self, clips: Sequence[str], captions: Sequence[str]) -> dict[str, np.ndarray]:
        """Each metric's sufficient statistics, with a row for each caption."""
        indices = np.array([self._indices[clip] for clip, _ in zip(clips, captions, strict=True)], np.int64)
        sentences = Sentences(captions, [*map(self._tokenizer.split, captions)])
        return {name: np.asarray(prepared(sentences, indices), float) for name, prepared in self._prepared.items()}

    def total(self, statistics: Mapping[str, np.ndarray]) -> dict[str, float]:
        """The corpus scores that follow from `statistics`."""
        return {name: float(self.metrics[name].from_statistics(rows.sum(axis=0))) for name, rows in statistics.items()}


def check_ids(found: Collection[str], expected: Collection[str], source: object = "The system") -> None:
    """Refuse missing or extra clips: a score on other clips could not be compared with anyone else's."""
    problems = []
    if missing := [clip for clip in expected if clip not in found]:
        problems.append(f"no caption for {len(missing)} of the references' {len(expected)} clips ({some(missing)})")
    if extra := [clip for clip in found if clip not in expected]:
        problems.append(f"captions for ids that the references lack ({some(extra)})")
    if problems:
        raise UserError(f"{source} has {', and '.join(problems)}.")
