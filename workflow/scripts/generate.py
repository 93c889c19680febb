import avcap.stages.start  # noqa: F401
from pathlib import Path
from avcap.stages.job import paths, running
from avcap.stages.systems import generate

with running(snakemake) as job:
    generate(job)
