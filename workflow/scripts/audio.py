import avcap.stages.start  # noqa: F401
from avcap.stages.job import running
from avcap.stages.shards import write_audio

with running(snakemake) as job:
    write_audio(job.path, job.sources, int(job.wildcards.rate), job.wildcards.channel, job.key["version"], job.threads)
