import avcap.stages.start  # noqa: F401
from avcap.stages.job import running
from avcap.stages.systems import build

with running(snakemake) as job:
    build(job)
