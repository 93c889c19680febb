from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.report.outline import Outline
from avcap.report.setup import write_setup
from avcap.report.table import write_table
from avcap.stages.job import paths, running

with running(snakemake) as job:
    outline, read = Outline(**job.key["outline"]), job.input
    attention = dict(zip(job.key["attention"], paths(read.attention), strict=True))
    write_table(job.path, outline, paths([read.summary, *read.other_summaries]), Path(read.selection), attention)
    write_setup(Path(job.output[1]), outline, job.params.setup.value, read)
