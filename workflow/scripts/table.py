from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.report.outline import Outline
from avcap.report.table import write_table
from avcap.stages.job import job, paths

with job(snakemake) as key:
    write_table(
        Path(snakemake.output[0]),
        Outline(**key["outline"]),
        Path(snakemake.input.scores),
        Path(snakemake.input.selection),
        {file.parent.name: file for file in paths(snakemake.input.attention)},
    )
