"""The two jobs of every system: building its model folder, and generating its captions."""

from pathlib import Path
from typing import Any

from avcap.core.atomic import staged
from avcap.stages.coverage import read_selection
from avcap.stages.job import Job, paths
from avcap.stages.texts import read_texts
from avcap.systems.base import System
from avcap.systems.catalog import DESCRIPTIONS, kind_name
from avcap.systems.folders import DESCRIPTION
from avcap.systems.jobs import Inputs, Outputs

SPLITS = ("val", "test")  # the order of a rule's outputs


def build(job: Job) -> None:
    system, read = _system(job), job.input
    inputs = _inputs(
        job,
        system,
        pretrained=Path(read.pretrained[0]).parent if read.pretrained else None,
        texts=read_texts(Path(read.texts)) if read.texts else None,
        text_vectors=dict(zip(system.text_encoders, paths(read.vectors), strict=True)),
    )
    with staged(system.folder) as new:
        system.build(inputs, new, job.hardware)
        if system.description == DESCRIPTION:
            system.write_description(new, kind_name(type(system)))
    for other in DESCRIPTIONS.keys() - {system.description}:  # the name may have been another kind of system's
        (system.folder / other).unlink(missing_ok=True)


def generate(job: Job) -> None:
    system, written = _system(job), job.output
    inputs = _inputs(
        job,
        system,
        frames=paths(job.input.frames),
        audio=paths(job.input.audio),
        locate=job.sources.locate if system.reads == "clips" else None,
        journal=job.params.journal.value,
        dataset=job.params.dataset.value,
    )
    outputs = Outputs(
        system.name,
        captions={split: paths(written.captions)[k :: len(SPLITS)] for k, split in enumerate(SPLITS)},
        nbest=dict(zip(SPLITS, paths(written.nbest), strict=False)),
        attention=dict(zip(SPLITS, paths(written.attention), strict=False)),
        choices=paths(written.choices),
    )
    system.generate(inputs, outputs, job.hardware)


def _system(job: Job) -> System:
    return job.unpickled("system").model_copy(update={"folder": job.params.folder.value})


def _inputs(job: Job, system: System, **more: Any) -> Inputs:
    return Inputs(
        captions=read_selection(Path(job.input.selection)),
        feature_shards=_divided(paths(job.input.features), len(system.stored_encoders)),
        member_lists=_divided(paths(job.input.member_lists), len(system.members)),
        made_from=job.record.made_from,
        is_forced=job.is_forced,
        **more,
    )


def _divided(files: list[Path], parts: int) -> list[list[Path]]:
    """Snakemake flattens a list of lists. This restores one whose lists were equally long."""
    return [files[k * len(files) // parts : (k + 1) * len(files) // parts] for k in range(parts)] if files else []
