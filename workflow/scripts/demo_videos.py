import avcap.stages.start  # noqa: F401
from avcap.datasets.demo_render import render_demo
from avcap.stages.job import running

with running(snakemake) as job:
    render_demo(job.path)
