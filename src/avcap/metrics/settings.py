"""Settings of scoring."""

from typing import Any

from pydantic import Field, field_validator

from avcap.core.settings import Settings
from avcap.metrics.catalog import DEFAULT_METRICS, find_metrics


class ScoreSettings(Settings):
    metrics: tuple[str, ...] = Field(DEFAULT_METRICS, min_length=1)
    """Built-in names, or a user's classes as `module:Class`."""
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

    def key(self) -> dict[str, Any]:
        """What a rule's key holds of scoring. The default metrics are left out, as they are in stored keys."""
        key = {"scoring": self.model_dump(exclude={"metrics"} if self.metrics == DEFAULT_METRICS else None)}
        code = {name: metric.identity for name, metric in find_metrics(self.metrics).items() if metric.identity}
        return key | ({"code": code} if code else {})
