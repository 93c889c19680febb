from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import job
from avcap.stages.texts import write_texts

with job(snakemake):
    write_texts(Path(snakemake.output[0]), snakemake.params.locations.value, **snakemake.params.captions.value)
