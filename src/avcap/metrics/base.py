"""The interface of a metric. Planning imports this module, so it loads numpy only when something is scored."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from avcap.core.errors import UserError

if TYPE_CHECKING:
    from numpy import ndarray
    from numpy.typing import ArrayLike

    from avcap.kernels.runtime import Runtime
    from avcap.metrics.cider import Idf
    from avcap.metrics.sentences import References, Sentences

# From captions, and the index of each one's clip in the references, to a row of sufficient statistics for each.
Statistics = Callable[["Sentences", "ndarray"], "ArrayLike"]
# From one clip's hypotheses to a matrix: the score of each (row) with each other (column) as its only reference.
Utility = Callable[["Sentences"], "ArrayLike"]


class UtilityContext(NamedTuple):
    idf: Callable[[], Idf]  # a function, so that only the metrics that need document frequencies pay for them
    bleu_smoothing: float


class Resources(NamedTuple):
    """What the metrics that run a network need from their caller."""

    start: Callable[[], Runtime] | None = None
    features: Mapping[str, Mapping[str, ndarray | None]] = {}  # by metric and clip id; None for a clip without pictures

    def start_runtime(self) -> Runtime:
        import torch

        from avcap.kernels.runtime import Runtime

        return self.start() if self.start else Runtime.start("auto", "auto", torch.get_num_threads())

    def features_for(self, metric: str) -> Mapping[str, ndarray | None]:
        if metric not in self.features:
            raise UserError(f"{metric} compares captions with the clips, whose features were not given.")
        return self.features[metric]


NO_RESOURCES = Resources()


class Metric:
    """A caption metric, for which higher is better.

    Defining `score` is enough: a corpus then scores the mean over its clips, and MBR calls it for every pair of
    hypotheses. Override the other methods to work in batches, or if the corpus score is not a mean.
    """

    name = ""  # of its column in results; by default the class's name in lower case
    needs_references = True
    encoder: Any = None  # for built-in metrics that look at the clips: the encoder whose features are in `resources`
    resources = NO_RESOURCES  # set when it is loaded

    def score(self, caption: str, references: Sequence[str]) -> float:
        """The score of one caption. The texts are not tokenised."""
        raise UserError(f"The metric {type(self).__name__} must define score(self, caption, references).")

    def prepare(self, references: References) -> Statistics:
        """Do the work that depends only on the references, once for all the systems that will be scored."""
        by_clip = references.by_clip(references.texts)
        return lambda captions, clips: [
            (self._checked_score(caption, by_clip[clip]), 1)
            for caption, clip in zip(captions.texts, clips, strict=True)
        ]

    def from_statistics(self, statistics: ndarray) -> ndarray:
        """The score of each row. The sum of a corpus's rows gives its score, so the bootstrap only adds up rows."""
        return statistics[..., 0] / statistics[..., 1]

    def utility(self, context: UtilityContext) -> Utility:
        """The metric as MBR's utility function. Several threads may call the result at once."""
        return lambda found: [[self._checked_score(one, [other]) for other in found.texts] for one in found.texts]

    def fetch(self) -> None:
        """Download any weights, so that scoring needs no network."""

    def signature(self) -> str:
        """What decides its scores besides its name, such as a model's revision. It is recorded with them."""
        return ""

    def _checked_score(self, caption: str, references: Sequence[str]) -> float:
        score = self.score(caption, references)
        if not isinstance(score, Real) or not math.isfinite(score):
            raise UserError(f"The metric {type(self).__name__} gave {score!r} for {caption!r}, not a finite number.")
        return score
