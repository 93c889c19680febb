from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.datasets.demo_render import render_demo
from avcap.stages.job import job

with job(snakemake):
    render_demo(Path(snakemake.output[0]))
