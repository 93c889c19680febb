from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.metrics.settings import ScoreSettings
from avcap.stages.job import paths, running
from avcap.stages.score import score_all, summarise

with running(snakemake) as job:
    settings, (scores, summary, comparisons, samples) = ScoreSettings(**job.key["scoring"]), paths(job.output)
    runs = score_all(
        job.key["decodings"], Path(job.input.selection), settings, scores, job.hardware, paths(job.input.features)
    )
    summarise(runs, job.key["rows"], settings, summary, comparisons, samples)
