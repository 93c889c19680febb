import avcap.stages.start  # noqa: F401
from pathlib import Path
from avcap.stages.job import paths, running
from avcap.datasets.demo_render import render_demo

with running(snakemake) as job:
    render_demo(job.path)
