import avcap.stages.start  # noqa: F401
from pathlib import Path
from avcap.stages.job import paths, running
from avcap.stages.download import download

with running(snakemake) as job:
    params = job.params
    download(params.downloads.value, Path(params.folder), job.path, params.download.value, job.key.get("retry_round", 0))
