from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.metrics.settings import ScoreSettings
from avcap.stages.job import job
from avcap.stages.score import score_all

with job(snakemake) as key:
    score_all(
        key["decodings"],
        Path(snakemake.input.selection),
        ScoreSettings(**key["scoring"]),
        Path(snakemake.output.scores),
        Path(snakemake.output.comparisons),
    )
