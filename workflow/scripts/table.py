from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.report.outline import Outline
from avcap.report.table import write_table
from avcap.stages.job import paths, running

with running(snakemake) as job:
    write_table(
        job.path,
        Outline(**job.key["outline"]),
        Path(job.input.scores),
        Path(job.input.selection),
        {file.parent.name: file for file in paths(job.input.attention)},
    )
