from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import running
from avcap.stages.texts import fetch_towers

with running(snakemake) as job:
    fetch_towers(Path(job.input[0]), job.key)
    job.path.touch()
