import avcap.stages.start  # noqa: F401
from avcap.stages.job import running
from avcap.stages.shards import write_frames

with running(snakemake) as job:
    write_frames(job.path, job.sources, job.wildcards.pictures == "all", job.key["version"], job.threads)
