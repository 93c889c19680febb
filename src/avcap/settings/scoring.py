"""Settings of scoring and of minimum Bayes risk (MBR) decoding."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, ValidationError, ValidatorFunctionWrapHandler, field_validator

from avcap.core.settings import Settings

Metric = Literal["bleu4", "meteor", "rouge_l", "cider"]
Utility = Literal["bleu", "meteor", "cider"]

# The column of a results table that each utility aims at.
TARGETS: dict[str, str] = {"bleu": "bleu4", "meteor": "meteor", "cider": "cider"}


class MbrSettings(Settings):
    utilities: tuple[Utility, ...] = Field(("bleu", "meteor", "cider"), min_length=1)
    """One decoding is made for each."""
    scale: NonNegativeFloat | Literal["auto"] = "auto"
    """Multiplies log-probabilities before the softmax. `auto` takes the best of `scales` on validation clips."""
    scales: tuple[NonNegativeFloat, ...] = Field((1.0, 0.5, 0.3, 0.2, 0.1, 0.0, 2.0, 5.0), min_length=1)
    """What `auto` tries. The first wins ties, and is used when there are no validation clips."""
    length_normalisation: NonNegativeFloat = 0.0
    """Log-probabilities are divided by the length (words plus one) to this power."""
    bleu_smoothing: NonNegativeFloat = 1.0
    """Added to the matched and the total counts of 2-, 3- and 4-grams in sentence BLEU."""

    @field_validator("scale", mode="wrap")
    @classmethod
    def _name_both_forms(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"it must be 'auto' or a number of 0 or more, not {value!r}.") from None
