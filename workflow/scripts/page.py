import avcap.stages.start  # noqa: F401
from avcap.core.clips import Source
from avcap.report.outline import Outline
from avcap.report.page import RunFiles, write_page
from avcap.stages.job import paths, running

with running(snakemake) as job:
    read = job.input
    files = RunFiles(
        *paths([read.scores, read.summary, read.comparisons, read.selection, read.clips]),
        captions={(system, decoding): own for system, decoding, own in job.key["captions"]},
        attention=dict(zip(job.key["attention"], paths(read.attention), strict=True)),
        other_summaries=paths(read.other_summaries),
        models={title: file.parent for title, file in zip(job.key["curves"], paths(read.histories), strict=True)},
        thumbnails=paths(read.frames),
        audio=paths(read.audio),
        logs=job.params.logs.value,
        videos={clip_id: found for clip_id, found in job.sources.found.items() if isinstance(found, Source)},
    )
    write_page(job.path, Outline(**job.key["outline"]), files, job.key["confidence"])
