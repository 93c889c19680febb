import avcap.stages.start  # noqa: F401
from pathlib import Path
from avcap.stages.job import paths, running


with running(snakemake) as job:
    job.unpickled("encoder").fetch()
    job.path.touch()
