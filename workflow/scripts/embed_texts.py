from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import hardware, job
from avcap.stages.texts import write_vectors

with job(snakemake) as key:
    write_vectors(Path(snakemake.output[0]), Path(snakemake.input[0]), key, hardware(snakemake, key))
