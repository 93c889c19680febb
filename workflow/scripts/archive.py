from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.download import unpack
from avcap.stages.job import job

with job(snakemake):
    params, receipt = snakemake.params, Path(snakemake.output[0])
    unpack(
        params.dataset.value,
        params.sources.value,
        Path(params.folder),
        receipt,
        params.download.value,
    )
