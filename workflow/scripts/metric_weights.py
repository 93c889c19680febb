import avcap.stages.start  # noqa: F401
from avcap.metrics.catalog import find_metric
from avcap.stages.job import running

with running(snakemake) as job:
    find_metric(job.key["metric"]).load().fetch()
    job.path.touch()
