from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import job
from avcap.stages.texts import fetch_towers

with job(snakemake) as key:
    fetch_towers(Path(snakemake.input[0]), key)
    Path(snakemake.output[0]).touch()
