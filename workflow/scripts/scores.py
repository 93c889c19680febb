from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.metrics.settings import ScoreSettings
from avcap.stages.job import paths, running
from avcap.stages.score import score_all

with running(snakemake) as job:
    score_all(
        job.key["decodings"],
        Path(job.input.selection),
        ScoreSettings(**job.key["scoring"]),
        Path(job.output.scores),
        Path(job.output.comparisons),
        job.hardware,
        paths(job.input.features),
    )
