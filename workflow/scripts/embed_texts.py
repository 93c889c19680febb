from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import running
from avcap.stages.texts import write_vectors

with running(snakemake) as job:
    write_vectors(job.path, Path(job.input[0]), job.key, job.hardware)
