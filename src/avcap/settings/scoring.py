"""Settings of scoring and of minimum Bayes risk (MBR) decoding."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, ValidationError, ValidatorFunctionWrapHandler, field_validator

from avcap.core.settings import Settings
from avcap.metrics.catalog import NamedMetric, find_metrics
from avcap.metrics.settings import ScoreSettings

__all__ = ["MbrSettings", "ScoreSettings"]


class MbrSettings(Settings):
    utilities: tuple[str, ...] = Field(("bleu", "meteor", "cider"), min_length=1)
    """The metrics to maximise: built-in names or `module:Class`. A late system gets one decoding for each."""
    scale: NonNegativeFloat | Literal["auto"] = "auto"
    """Multiplies log-probabilities before the softmax. `auto` takes the best of `scales` on validation clips."""
    scales: tuple[NonNegativeFloat, ...] = Field((1.0, 0.5, 0.3, 0.2, 0.1, 0.0, 2.0, 5.0), min_length=1)
    """The candidates for `scale: auto`. The first wins ties, and is used when there are no validation clips."""
    length_normalisation: NonNegativeFloat = 0.0
    """Log-probabilities are divided by the length (words plus one) to this power."""
    bleu_smoothing: NonNegativeFloat = 1.0
    """Added to the matched and the total counts of 2-, 3- and 4-grams in sentence BLEU."""

    @property
    def named_utilities(self) -> dict[str, NamedMetric]:
        """By the name that follows `mbr-` in the names of decodings and their files."""
        return {metric.utility_name: metric for metric in find_metrics(self.utilities, "utility").values()}

    @field_validator("utilities")
    @classmethod
    def _check_utilities(cls, specs: tuple[str, ...]) -> tuple[str, ...]:
        find_metrics(specs, "utility")
        return specs

    @field_validator("scale", mode="wrap")
    @classmethod
    def _explain_both_forms(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"it must be 'auto' or a number of 0 or more, not {value!r}.") from None
