"""What `avcap run` shows, on a Snakefile so small that each run takes seconds."""

import os
import pty
import re
import signal
import subprocess
import sys
import time

import pytest
from projects import BIN, call
from rich.console import Console
from rich.text import Text

from avcap.commands import run_display
from avcap.commands.run_display import LiveDisplay, PlainDisplay, RunningJob, time_left
from avcap.commands.run_watched import job_name
from avcap.core import progress
from avcap.core.progress import JobProgress, Outlook, read_progress, reporting_to, track

SNAKEFILE = """
rule all:
    input: "models/[b]old.txt"

rule train_system:
    output: "{stage}/{system}.txt"
    log: "logs/{stage}/{system}.log"
    script: "job.py"

onsuccess:
    print("the table")
"""
JOB = """
import os, pathlib, sys, time
from avcap.core.progress import JobProgress, progress_file, report, reporting_to

with reporting_to(progress_file(snakemake.log[0])):
    report(JobProgress("epoch 3", 0.5, "loss 1.250", (20, 90)))
    print("avcap: a remark", file=sys.stderr)
    while os.path.exists("wait"):
        time.sleep(0.05)
    if os.path.exists("ending"):
        exec(pathlib.Path("ending").read_text())
    report(JobProgress(note="best epoch 2"))
    pathlib.Path(snakemake.output[0]).touch()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    (tmp_path / "job.py").write_text(JOB)
    return tmp_path


@pytest.mark.slow
def test_without_a_terminal_it_prints_plain_lines_and_snakemake_s_messages_go_to_its_log(folder):
    assert "Job stats:" in call(folder, "avcap", "run", "-n")
    assert re.sub(r"\d:\d\d", "T", call(folder, "avcap", "run")).splitlines() == [
        "[0/2] started  train [b]old",
        "avcap: a remark",
        "[1/2] done     train [b]old (T): best epoch 2",
        "[2/2] finished in T",
        "the table",
    ]
    assert "Job stats:" in next(folder.glob(".snakemake/log/*")).read_text()
    assert call(folder, "avcap", "run").startswith("Nothing to be done")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "cause"), [("sys.exit('avcap: no luck')", "no luck"), ("os.kill(os.getpid(), 9)", "memory ran out")]
)
def test_a_failure_gives_its_cause_and_its_log_once(folder, ending, cause):
    (folder / "ending").write_text(ending)
    printed = call(folder, "avcap", "run", fails=True)
    assert printed.count(cause) == printed.count("failed   train [b]old. See logs/models/[b]old.log") == 1
    assert "CalledProcessError" not in printed


@pytest.mark.slow
def test_snakemake_s_own_errors_are_shown(folder):
    assert "No rule to produce nowhere" in call(folder, "avcap", "run", "nowhere", fails=True)
    assert "unrecognized arguments: --nonsense" in call(folder, "avcap", "run", "--nonsense", fails=True)


@pytest.mark.slow
def test_a_terminal_shows_the_running_job_and_ctrl_c_stops_it(folder):
    (folder / "wait").touch()
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(
        [BIN / "avcap", "run"], cwd=folder, env=environment, start_new_session=True, **streams
    ) as run:
        os.close(terminal)
        shown = b""

        def wait_for(pattern):
            nonlocal shown
            while not re.search(pattern, re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode(errors="replace"))):
                shown += os.read(screen, 4096)

        try:
            wait_for(r"train \[b\]old .* 50%  epoch 3, loss 1.250  0:20 to 1:30 left")
            wait_for("avcap: a remark")
        finally:
            os.killpg(run.pid, signal.SIGINT)
        wait_for("The same command resumes")
    os.close(screen)
    assert run.returncode == 1
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # the cursor is visible again


def test_jobs_are_named_by_their_rule_and_wildcards():
    shard = {"dataset": "msvd", "features": "vgg16-0123abcd", "shard": "2of8"}
    assert job_name("features_shard", shard, False) == "features vgg16 2of8"
    assert job_name("features_shard", shard | {"shard": "1of1"}, True) == "features vgg16 [msvd]"
    assert job_name("train_system", {"stage": "pretrained", "system": "a+b"}, False) == "train pretrained a+b"


def test_the_time_left_covers_this_loop_and_its_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_WRITES", 0)
    with reporting_to(file := tmp_path / "progress.json"):
        seen = [read_progress(file) for _ in track(range(4), 4, "epoch 2", lambda: Outlook("loss 1", (1, 100), 40))]
    assert [own.fraction for own in seen] == [0, 0.25, 0.5, 0.75]
    assert (seen[1].note, time_left(seen[1])) == ("loss 1", "1:10 to 1:07:10 left")


def test_a_long_job_is_mentioned_now_and_then_and_a_cluster_s_job_is_queued_until_it_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(run_display, "SECONDS_BETWEEN_LINES", 0.01)
    display = PlainDisplay(Console(file=sys.stderr, record=True))
    display.start(1, RunningJob("train a", tmp_path / "a.json", is_remote=True))

    def wait_for(text):
        deadline = time.monotonic() + 20
        while text not in display.console.export_text(clear=False):
            assert time.monotonic() < deadline
            time.sleep(0.01)

    with display.shown():
        wait_for("train a: queued")
        with reporting_to(tmp_path / "a.json"):
            progress.report(JobProgress("a, epoch 2", 0.5, "loss 1.000", (5, 5)))
        wait_for("train a: 50%, epoch 2, loss 1.000, 0:05 left")


def test_more_jobs_than_the_terminal_has_lines_are_counted():
    display = LiveDisplay(Console(width=60, height=10))
    for number in range(64):
        display.start(number, RunningJob(f"features vgg16 {number}of64", None, is_remote=True))
    with display.console.capture() as captured:
        display.console.print(display.table())
    lines = Text.from_ansi(captured.get()).plain.splitlines()
    assert len(lines) < 10
    assert "64 running (58 not shown)" in lines[-1]
