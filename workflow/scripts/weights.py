import avcap.stages.start  # noqa: F401
from avcap.stages.job import running

with running(snakemake) as job:
    job.unpickled("encoder").fetch()
    job.path.touch()
