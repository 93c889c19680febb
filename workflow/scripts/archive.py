from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.download import unpack
from avcap.stages.job import running

with running(snakemake) as job:
    params = job.params
    unpack(params.dataset.value, params.sources.value, Path(params.folder), job.path, params.download.value)
