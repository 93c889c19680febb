from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.download import download
from avcap.stages.job import running

with running(snakemake) as job:
    params = job.params
    download(
        params.downloads.value, Path(params.folder), job.path, params.download.value, job.key.get("retry_round", 0)
    )
