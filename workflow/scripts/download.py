from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.download import download
from avcap.stages.job import job

with job(snakemake) as key:
    params, receipt = snakemake.params, Path(snakemake.output[0])
    download(params.downloads.value, Path(params.folder), receipt, params.download.value, key.get("retry_round", 0))
