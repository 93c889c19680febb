"""Small projects on which tests run the real workflow."""

import csv
import io
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import yaml
from snakemake.cli import args_to_api, parse_args

import avcap
from avcap.commands.run import _snakemake_call
from avcap.datasets.demo import demo_scenes
from avcap.datasets.demo_render import render_scene
from avcap.settings.overrides import parse_assignments

BIN = Path(sys.executable).parent
SMALL = {
    "model": {"projection": 8, "cells": 16, "embedding": 8, "attention": 8},
    "training": {"max_epochs": 2},
    "search": {"nbest": 5, "beam": 5},
}
ODD_IDS = ["007", "NA", "-4wsuPCjDBc_5_15", "a/b", "café", "100%", "{x}", "."]


def environment(*modules):
    """In which the toy encoders can be imported."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [Path(__file__).parent, *modules]))}


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def small_project(folder):
    """22 clips. The test clips have ids that careless code would mangle."""
    avcap.init(folder)
    (folder / "data").mkdir()
    scenes = demo_scenes()[:22]
    ids = [*(f"clip{number}" for number in range(14)), *ODD_IDS]
    splits = ["train"] * 11 + ["val"] * 3 + ["test"] * len(ODD_IDS)
    files = [render_scene(scene, folder / "data").name for scene in scenes]
    write_rows(folder / "data/clips.csv", [("id", "path", "split"), *zip(ids, files, splits, strict=True)])
    captions = [(i, caption) for i, scene in zip(ids, scenes, strict=True) for caption in scene.captions()]
    write_rows(folder / "data/captions.csv", [("id", "caption"), *captions])
    config = SMALL | {
        "experiment": "trial",
        "dataset": {"name": "small", "clips": "data/clips.csv", "captions": "data/captions.csv"},
        "encoders": {"colour": {"model": "toy_encoders:Colour"}},
        "systems": ["colour", "colour+mfcc", {"late": ["colour", "colour+mfcc"]}],
        "mbr": {"utilities": ["bleu"]},
    }
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    return folder


def call(folder, program, *arguments, fails=False, **options):
    """All that the program printed."""
    done = subprocess.run(
        [BIN / program, *arguments],
        cwd=folder,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    assert bool(done.returncode) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def set_options(assignments):
    return [part for assignment in assignments for part in ("--set", assignment)]


def run(folder, *assignments, target=(), fails=False):
    return call(folder, "avcap", "run", *target, *set_options(assignments), "--cores", "2", fails=fails)


def logged(folder, number, pattern):
    """The number that the regular expression finds in each of these logs."""
    return [int(re.search(number, log.read_text())[1]) for log in sorted(folder.glob(pattern))]


def jobs(output):
    """How many jobs of each rule were planned."""
    table = output.partition("Job stats:")[2].partition("\ntotal")[0]
    counts = Counter({rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)})
    del counts["default"]
    return counts


def dry_run(folder, *assignments, preset=None, arguments=(), fails=False):
    """All that `avcap run --dry-run` prints. It runs in this process, which saves a second or two."""
    printed = io.StringIO()
    with (
        chdir(folder),
        redirect_stdout(printed),
        redirect_stderr(printed),
        patch("os._exit", sys.exit),
        patch("avcap.plan.locks.release_stale_locks"),  # its lock would last as long as this process
    ):
        call = _snakemake_call(preset, parse_assignments(assignments), ["--dry-run", *arguments])
        try:
            parser, options = parse_args(call[3:])
            succeeded = args_to_api(options, parser)
        except SystemExit:
            succeeded = False
    assert succeeded != fails, printed.getvalue()
    return printed.getvalue()


def planned(folder, *assignments, **options):
    return jobs(dry_run(folder, *assignments, **options))


@contextmanager
def running(project, *assignments, until, modules=()):
    """A run in the background that has got so far that `until()` is true."""
    with subprocess.Popen(
        [BIN / "avcap", "run", *set_options(assignments), "--cores", "2"],
        cwd=project,
        env=environment(*modules),
        start_new_session=True,
    ) as process:
        deadline = time.monotonic() + 180
        try:
            while not until():
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.02)
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def kill(process, how):
    os.killpg(process.pid, how)
    process.wait(60)
