import avcap.stages.start  # noqa: F401
from avcap.stages.job import running
from avcap.stages.systems import generate

with running(snakemake) as job:
    generate(job)
