from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import job, paths
from avcap.stages.outside import import_system

with job(snakemake):
    outputs = {"val": Path(snakemake.output.val), "test": Path(snakemake.output.test)}
    selection = Path(snakemake.input.selection)
    import_system(paths(snakemake.input.lists), snakemake.params.dataset.value, selection, outputs)
