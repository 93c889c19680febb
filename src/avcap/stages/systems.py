"""The two jobs of every system: building its model folder, and generating its captions."""

import logging
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock

from avcap.core.atomic import staged
from avcap.stages.coverage import read_selection
from avcap.stages.job import Job, paths
from avcap.stages.texts import read_texts
from avcap.systems.base import System
from avcap.systems.catalog import DESCRIPTIONS, kind_name
from avcap.systems.folders import DESCRIPTION
from avcap.systems.jobs import Inputs, Outputs

SPLITS = ("val", "test")  # the order of a rule's outputs

log = logging.getLogger(__name__)


def build(job: Job) -> None:
    """A model is built once for all the experiments, and all the points of a sweep, that ask for the same one."""
    system = _system(job)
    with FileLock(Path(".snakemake/avcap/jobs", f"{job.record.made_from}.lock")):
        with staged(system.folder) as new:
            if equal := not job.is_forced and job.record.equal_results():
                log.info("Copied the same model from %s", Path(equal[0]).parent)
                for path in paths(equal):
                    (shutil.copytree if path.is_dir() else shutil.copyfile)(path, new / path.name)
            else:
                system.build(_build_inputs(job, system), new, job.hardware)
                if system.description == DESCRIPTION:
                    system.write_description(new, kind_name(type(system)))
        job.record.write()  # now, so that a job which waits for the lock finds it
    for other in DESCRIPTIONS.keys() - {system.description}:  # the name may have been another kind of system's
        (system.folder / other).unlink(missing_ok=True)


def _build_inputs(job: Job, system: System) -> Inputs:
    return _inputs(
        job,
        system,
        pretrained=Path(job.input.pretrained[0]).parent if job.input.pretrained else None,
        texts=read_texts(Path(job.input.texts)) if job.input.texts else None,
        text_vectors=dict(zip(system.text_encoders, paths(job.input.vectors), strict=True)),
    )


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
