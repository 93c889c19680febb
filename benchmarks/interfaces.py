"""Start-up, planning, and how each verb and each stage of the workflow grows with ten times the input.

python benchmarks/run.py DATA --only interfaces
python benchmarks/interfaces.py PROJECT      # start-up, scheduling and use of the cores in a finished run
"""

import csv
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import accumulate, chain, cycle, islice
from pathlib import Path

from harness import AVCAP, CPU_TIME, Measured, Row, command, figure, isolated, timed

import avcap
from avcap.formats.captions import read_captions
from avcap.formats.outputs import NbestFile, write_captions, write_nbest
from avcap.formats.spreadsheet import write_csv

GROWTH = 10
NOISE = 1.2  # a growth of up to this many times the input's is not called a miss
CLIPS, LISTS = 10, 20  # at the small size
ENCODER = "timm/resnet18.a1_in1k"
SYSTEM = "resnet+mfcc"
CONFIG = {
    "dataset": {"name": "grid", "clips": "clips.csv", "captions": "captions.csv"},
    "systems": [SYSTEM, {"late": [SYSTEM]}],
    "training": {"max_epochs": 3, "min_word_count": 1},  # so that both sizes make as many passes
    "search": {"beam": 20, "nbest": 20, "max_words": 8},
    "mbr": {"utilities": ["cider"]},
}
TIMES = re.compile(r"CPU time: (\S+) s to start, then (\S+) s; threads: (\d+)\nFinished in (\S+) s\s*\Z")


@dataclass(frozen=True)
class Job:
    rule: str
    start: float  # these two are Snakemake's, by the clock
    end: float
    work: float  # by the clock, from when the script has its first imports
    cpu: float  # in that time
    cpu_to_start: float
    threads: int

    @property
    def seconds(self) -> float:
        return self.cpu if os.environ.get(CPU_TIME) else self.work

    @property
    def start_up(self) -> float:
        return self.cpu_to_start if os.environ.get(CPU_TIME) else self.end - self.start - self.work


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield quickest("`avcap --help`", 0.3, partial(command, *AVCAP, "--help"))
        demo = stand_in_demo(Path(name, "demo"))
        yield quickest("planning a finished demo", 2, partial(replan, demo), "its results are empty files")
        is_random = bool(os.environ.get("AVCAP_BENCHMARK_RANDOM_WEIGHTS"))
        weights = isolated(random_weights, Path(name, "weights")).result if is_random else ENCODER
        encoder = {"model": ENCODER, "weights": weights, "max_vectors": 2}
        config = CONFIG | {"encoders": {"resnet": encoder}, "device": device}
        projects = [write_inputs(Path(name, str(times)), data, scale * times, config) for times in (1, GROWTH)]
        for row in chain(workflow_rows(projects, CLIPS * scale), verb_rows(projects, scale, weights, device)):
            yield replace(row, note=f"{row.note}; random weights") if is_random else row


def quickest(job: str, limit: float, measure: Callable[[], Measured], note: str = "") -> Row:
    best = min((measure() for _ in range(3)), key=lambda measured: measured.seconds)
    target = f"under {limit} s" + (", missed" if best.seconds >= limit else "")
    return Row(job, 1, "call", best, target=target, note=note, as_rate=False)


def growth(job: str, size: int, unit: str, small: Measured, large: Measured, start_up: float | None = None) -> Row:
    factor = large.seconds / max(small.seconds, 0.001)
    target = f"grows at most {GROWTH} times" + (", missed" if factor > NOISE * GROWTH else "")
    note = f"grows {figure(factor)} times from {figure(small.seconds)} s"
    note += "" if start_up is None else f"; start-up {figure(start_up)} s"
    return Row(job, GROWTH * size, unit, large, target=target, note=note, as_rate=False)


def stand_in_demo(folder: Path) -> Path:
    """Planning reads no result, so the demo need not be run."""
    avcap.init(folder)
    (folder / "results/demo/videos").mkdir(parents=True)
    for file in re.findall(r"^(results/\S+)\t", command(*AVCAP, "run", "--summary", cwd=folder).result, re.MULTILINE):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    command(*AVCAP, "run", "--touch", "--forceall", cwd=folder)
    return folder


def replan(project: Path) -> Measured:
    measured = command(*AVCAP, "run", cwd=project)
    if "Nothing to be done" not in measured.result:
        raise RuntimeError(f"{project} was not finished:\n{measured.result}")
    return measured


def random_weights(folder: Path) -> str:
    import timm
    import torch

    torch.manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model(ENCODER.removeprefix("timm/")), folder, safe_serialization=True)
    return str(folder)


def write_inputs(folder: Path, data: Path, times: int, config: dict[str, object]) -> Path:
    """GRID's clips are equally long and have sound. Past the end of a set, its clips come again under other ids."""
    avcap.init(folder).write_text(json.dumps(config))
    (folder / "videos").mkdir()
    with (data / "grid/clips.csv").open(newline="", encoding="utf-8") as file:
        clips = list(islice(cycle(csv.DictReader(file)), CLIPS * times))
    for number, clip in enumerate(clips):
        (folder / f"videos/{number}.mp4").symlink_to(data / "grid" / clip["path"])
    splits = cycle(["train", "train", "train", "val", "test"])
    rows = ({"id": number, "path": f"videos/{number}.mp4", "split": next(splits)} for number in range(len(clips)))
    write_csv(folder / "clips.csv", ["id", "path", "split"], rows)
    write_references(folder / "captions.csv", data / "grid", [clip["id"] for clip in clips])

    lists = NbestFile(data / "msrvtt-mini/nbest/siglip2.jsonl")
    ids = list(islice(cycle(lists), LISTS * times))
    write_nbest(folder / "nbest.jsonl", ((str(number), lists[i]) for number, i in enumerate(ids)))
    write_captions(folder / "best.jsonl", ((str(number), lists[i][0].caption) for number, i in enumerate(ids)))
    write_references(folder / "references.csv", data / "msrvtt-mini", ids)
    return folder


def write_references(path: Path, dataset: Path, ids: list[str]) -> None:
    captions = read_captions(dataset / "captions.csv")
    rows = ({"id": number, "caption": text} for number, i in enumerate(ids) for text in captions[i])
    write_csv(path, ["id", "caption"], rows)


def workflow_rows(projects: list[Path], clips: int) -> Iterator[Row]:
    # Compiled kernels, METEOR's index and the weights are made once, and would count against the small size.
    command(*AVCAP, "score", "best.jsonl", "--references", "references.csv", cwd=projects[0])
    command(*AVCAP, "mbr", "nbest.jsonl", "--utility", "cider", "-o", "warm.jsonl", cwd=projects[0])
    command(*AVCAP, "run", "fetch", cwd=projects[0])
    small, large = (command(*AVCAP, "run", "--forceall", cwd=project) for project in projects)
    yield growth("workflow, whole", clips, "clips", small, large)
    runs = [main_run(project) for project in projects]
    for rule in dict.fromkeys(job.rule for job in runs[1].jobs):
        jobs = [[job for job in run.jobs if job.rule == rule] for run in runs]
        few, many = (Measured(sum(job.seconds for job in own)) for own in jobs)
        yield growth(f"workflow, {rule}", clips, "clips", few, many, min(job.start_up for job in jobs[1]))
    yield growth("workflow, planning it again", clips, "clips", *map(replan, projects))
    overhead = Measured(runs[1].overhead)
    yield Row("workflow, start-up and scheduling", GROWTH * clips, "clips", overhead, note=str(runs[1]), as_rate=False)


def verb_rows(projects: list[Path], scale: int, weights: str, device: str) -> Iterator[Row]:
    """A command's start-up is what it takes beyond the same call in a Python that has made that call before."""
    model, on_device = projects[1] / "results/grid/demo/models" / SYSTEM, ["--device", device]
    encoder = ["--encoder", ENCODER, "--set", f"weights={weights}"]
    for verb, size in {"features": CLIPS, "caption": CLIPS, "mbr": LISTS, "score": LISTS}.items():
        commands = []
        for project in projects:
            arguments = {
                "features": [*project.glob("videos/*"), *encoder, "-o", "command.h5", *on_device],
                "caption": ["videos", "--model", model, "-o", "command.csv", *on_device],
                "mbr": ["nbest.jsonl", "--utility", "cider", "-o", "command.jsonl"],
                "score": ["best.jsonl", "--references", "references.csv"],
            }
            commands.append(command(*AVCAP, verb, *arguments[verb], cwd=project))
        calls = [isolated(call, verb, projects[0], project, model, weights, device) for project in projects]
        yield growth(f"`avcap {verb}`", size * scale, "clips", *commands, commands[0].seconds - calls[0].seconds)
        yield growth(f"`avcap.{verb}()`, warm", size * scale, "clips", *calls)


def call(verb: str, warm_up: Path, project: Path, model: Path, weights: str, device: str) -> None:
    def once(folder: Path, output: Path) -> None:
        if verb == "features":
            videos = sorted(folder.glob("videos/*"))
            avcap.features(videos, ENCODER, output.with_suffix(".h5"), weights=weights, device=device)
        elif verb == "caption":
            avcap.caption(folder / "videos", model, output.with_suffix(".csv"), device=device)
        elif verb == "mbr":
            avcap.mbr(folder / "nbest.jsonl", "cider", output.with_suffix(".jsonl"))
        else:
            avcap.score(folder / "best.jsonl", folder / "references.csv")

    once(warm_up, project / "warm")
    with timed():
        once(project, project / "timed")


@dataclass(frozen=True)
class Run:
    start: float
    end: float
    cores: int
    jobs: list[Job]

    @property
    def overhead(self) -> float:
        """By the clock: the time with no job at all, and each job's start and exit, weighted by its share of the cores.

        What a job imports later, such as an encoder's library, counts as its work.
        """
        idle, reached = 0.0, self.start
        for job in self.jobs:
            idle, reached = idle + max(0, job.start - reached), max(reached, job.end)
        starting = sum((job.end - job.start - job.work) * job.threads / self.cores for job in self.jobs)
        return idle + max(0, self.end - reached) + starting

    def __str__(self) -> str:
        changes = sorted(change for job in self.jobs for change in [(job.start, job.threads), (job.end, -job.threads)])
        busiest = max(self.jobs, key=lambda job: job.cpu / max(job.work, 1) / job.threads)  # brief jobs say little
        return (
            f"{self.overhead / (self.end - self.start):.0%} of {figure(self.end - self.start)} s by the clock, "
            f"with {len(self.jobs)} jobs; threads given out at once: {max(accumulate(n for _, n in changes))}, "
            f"cores: {self.cores}; the busiest job, {busiest.rule}, used "
            f"{busiest.cpu / busiest.work / busiest.threads:.2f} cores for each of its threads"
        )


def main_run(project: Path) -> Run:
    """Of the runs in a project's folder, the one that made most of the results that are there now."""
    jobs = {}  # by log, since each output of a job has a record
    for file in filter(Path.is_file, project.glob(".snakemake/metadata/**/*")):
        record = json.loads(file.read_bytes())
        logs = [project / log for log in record["log"] if (project / log).exists()]
        if logs and (found := TIMES.search(logs[0].read_text(encoding="utf-8"))):
            to_start, cpu, threads, work = map(float, found.groups())
            span = record["starttime"], record["endtime"]
            jobs[logs[0]] = Job(record["rule"], *span, work, cpu, to_start, int(threads))
    runs = []
    for log in project.glob(".snakemake/log/*.snakemake.log"):
        start = datetime.strptime(log.name, "%Y-%m-%dT%H%M%S.%f.snakemake.log").timestamp()
        cores, end = re.search(r"Provided cores: (\d+)", log.read_text(encoding="utf-8")), log.stat().st_mtime
        own = sorted((job for job in jobs.values() if start <= job.start <= end), key=lambda job: job.start)
        if cores and own:
            runs.append(Run(start, end, int(cores[1]), own))
    if not runs:
        raise RuntimeError(f"{project} has no .snakemake folder with a local run whose jobs logged their CPU time.")
    return max(runs, key=lambda run: len(run.jobs))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        print(f"Start-up and scheduling: {main_run(Path(sys.argv[1]))}.")
    except RuntimeError as error:
        sys.exit(str(error))
