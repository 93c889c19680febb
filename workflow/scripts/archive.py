import avcap.stages.start  # noqa: F401
from pathlib import Path
from avcap.stages.job import paths, running
from avcap.stages.download import unpack

with running(snakemake) as job:
    params = job.params
    unpack(params.dataset.value, params.sources.value, Path(params.folder), job.path, params.download.value)
