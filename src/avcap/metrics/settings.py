"""Settings of scoring."""

from typing import Any, Literal

from pydantic import Field, field_validator

from avcap.core.settings import Settings
from avcap.metrics.catalog import DEFAULT_METRICS, find_metrics


class ScoreSettings(Settings):
    metrics: tuple[str, ...] = Field(DEFAULT_METRICS, min_length=1)
    """Built-in names, NAME=MODEL, or a user's classes as `module:Class`."""
    tokenizer: Literal["auto", "ptb", "unicode"] = "auto"
    """`ptb` is pycocoevalcap's and `unicode` is for any script. `auto` takes `ptb` if the references are English."""
    official: bool = False
    """Take the scores from pycocoevalcap itself, which needs Java."""
    bootstrap_samples: int = Field(1000, ge=0, le=100_000)
    """How often to resample the clips for confidence intervals and paired tests; 0 turns both off."""
    confidence: float = Field(0.95, gt=0, lt=1)
    seed: int = Field(0, ge=0)

    @field_validator("metrics")
    @classmethod
    def _find_metrics(cls, specs: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(metric.spec for metric in find_metrics(specs).values())

    @property
    def runs_networks(self) -> bool:
        return any(metric.has_network for metric in find_metrics(self.metrics).values())

    def key(self, precision: str = "auto") -> dict[str, Any]:
        """What a rule's key holds of scoring. Settings that 0.2.0's stored keys lack are left out at their defaults."""
        defaults = {name for name in ("metrics", "tokenizer") if getattr(self, name) == getattr(ScoreSettings(), name)}
        key = {"scoring": self.model_dump(exclude=defaults)}
        code = {name: metric.identity for name, metric in find_metrics(self.metrics).items() if metric.identity}
        return key | ({"code": code} if code else {}) | ({"precision": precision} if self.runs_networks else {})
