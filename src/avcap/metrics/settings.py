"""Settings of scoring."""

from pydantic import Field

from avcap.core.settings import Settings


class ScoreSettings(Settings):
    official: bool = False
    """Run pycocoevalcap itself, which needs Java."""
    bootstrap_samples: int = Field(1000, ge=0, le=100_000)
    """Resamplings of the clips, for intervals and paired tests; 0 for neither."""
    confidence: float = Field(0.95, gt=0, lt=1)
    seed: int = Field(0, ge=0)
