import avcap.stages.start  # noqa: F401
from avcap.stages.job import running
from avcap.stages.texts import write_texts

with running(snakemake) as job:
    write_texts(job.path, job.params.locations.value, **job.params.captions.value)
