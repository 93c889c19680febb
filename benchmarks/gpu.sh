#!/usr/bin/env bash
# The correctness checks and the benchmarks on one device. Every step runs, and the exit status says if any failed.
#
#   benchmarks/gpu.sh DATA [DEVICE [ARGUMENT...]]
#
# DEVICE is cuda by default; cpu tries the script itself. Further arguments, such as --scale 10, go to run.py.
# PYTHON names the interpreter, by default that of .venv.
set -uo pipefail

if [[ ! -d ${1:-} ]]; then
  echo "usage: $0 DATA [DEVICE [ARGUMENT...]], where DATA is the folder of real clips and captions" >&2
  exit 2
fi
data=$(realpath "$1") device=${2:-cuda} root=$(realpath "$(dirname "$0")/..")
arguments=("${@:3}")
python=${PYTHON:-$root/.venv/bin/python}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
failed=()

step() {
  printf '\n## %s\n\n' "$1"
  "$1" || failed+=("$1")
}

# Tests that take a device have it in their names.
tests() {
  "$python" -m pytest -q -k "${device%%:*}" "$root/tests/kernels/test_learning_steps.py"
}

# One system is trained by the workflow on the CPU and on the device, without dropout, whose draws differ by device.
agreement() {
  "$python" - "$data" "$device" "$scratch" <<'PYTHON'
import os
import sys
from pathlib import Path

import numpy as np

import avcap
from avcap.formats.spreadsheet import write_csv
from avcap.formats.store import Store
from avcap.report.results import read_lines

grid, device = Path(sys.argv[1], "grid"), sys.argv[2]
os.chdir(sys.argv[3])
# Every split has the same few clips, so the model soon gives each its own caption, and the search has something to find.
transcripts = {row["id"]: row["caption"] for row in read_lines(grid / "captions.csv")}
clips = {row["id"]: grid / row["path"] for row in read_lines(grid / "clips.csv")[::40]}
rows = [
    {"id": f"{i}-{split}", "path": path, "split": split, "caption": transcripts[i]}
    for i, path in clips.items()
    for split in ("train", "val", "test")
]
write_csv(Path("clips.csv"), ["id", "path", "split"], rows)
write_csv(Path("captions.csv"), ["id", "caption"], rows)
videos = list(clips.values())
passed = []


def check(what, value, low, high):
    passed.append(low <= value <= high)
    print(f"{'ok' if passed[-1] else 'FAILED'}: {what}: {value:.4f}, allowed from {low} to {high}", flush=True)


def train(experiment, device, precision, epochs):
    settings = {
        "experiment": experiment,
        "dataset": {"name": "grid", "clips": "clips.csv", "captions": "captions.csv"},
        "systems": ["mfcc"],
        "model": {"projection": 64, "cells": 64, "dropout": 0, "feature_dropout": 0, "modality_dropout": 0},
        "training": {"max_epochs": epochs, "learning_rate": 0.005, "averaging": 0, "min_word_count": 1},
        "device": device,
        "precision": precision,
    }
    avcap.run(settings=settings, arguments=["train", "--quiet", "all"])
    model = Path("results/grid", experiment, "models/mfcc")
    return model, np.array([float(epoch["val_loss"]) for epoch in read_lines(model / "history.csv")])


def search(device, precision):
    return np.array([row.caption for row in avcap.caption(videos, model, device=device, precision=precision).captions])


def hear(device, precision, output):
    avcap.features(videos[:4], "whisper", output, device=device, precision=precision)
    with Store(Path(output)) as store:
        vectors = np.concatenate([store.require(clip_id)[()] for clip_id in store])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


model, losses = train("reference", "cpu", "float32", epochs=100)
captions = search("cpu", "float32")
print(f"On the CPU in float32: validation loss from {losses[0]:.3f} to {losses.min():.3f}", end=", ")
print(f"and {len(set(captions))} distinct captions for {len(captions)} clips.")
for precision, loss_gap, same_captions in [("float32", 0.01, 0.95), ("auto", 0.05, 0.9)]:
    own = train(precision, device, precision, epochs=15)[1]  # later, rounding errors grow into another path
    check(f"training, {precision}: the largest relative gap in loss", np.abs(own / losses[:15] - 1).max(), 0, loss_gap)
    equal = search(device, precision) == captions
    check(f"search, {precision}: the share of equal captions", equal.mean(), same_captions, 1)
if os.environ.get("AVCAP_BENCHMARK_RANDOM_WEIGHTS"):
    print("not run: Whisper's features, which need its real weights")
else:
    cosines = (hear(device, "auto", "own.h5") * hear("cpu", "float32", "exact.h5")).sum(1)
    check("Whisper's features: the least cosine", min(cosines.min(), 1), 0.999, 1)
sys.exit(not all(passed))
PYTHON
}

benchmarks() {
  "$python" "$root/benchmarks/run.py" "$data" --device "$device" "${arguments[@]}" | tee "$scratch/table.md"
}

# The benchmark of features compares each encoder's vectors with those of the plain float32 model.
cosines() {
  awk -F '|' 'match($0, /least cosine [^ ]+/) {
    cosine = substr($0, RSTART + 13, RLENGTH - 13)
    good = cosine ~ /^[0-9.]+$/ && cosine + 0 >= 0.999
    print (good ? "ok:" : "FAILED:") $2 cosine
    rows++
    bad += !good
  } END { if (!rows) print "not run: the table has no cosines"; exit bad > 0 }' "$scratch/table.md"
}

"$python" - "$device" <<'PYTHON' || exit 1
import sys

from avcap import UserError
from avcap.kernels.runtime import Runtime

try:
    Runtime.start(sys.argv[1], "auto", 1)
except (UserError, RuntimeError) as error:
    sys.exit(str(error))
PYTHON

if [[ -z ${AVCAP_BENCHMARK_RANDOM_WEIGHTS:-} ]]; then
  "$python" - <<'PYTHON' || export AVCAP_BENCHMARK_RANDOM_WEIGHTS=1
import sys

from avcap import UserError
from avcap.encoders.catalog import make_encoder

try:
    for name in ("vgg16", "siglip2", "xclip", "whisper", "timm/resnet18.a1_in1k"):
        make_encoder(name, {}).fetch()
except UserError as error:
    sys.exit(str(error))
PYTHON
fi
if [[ -n ${AVCAP_BENCHMARK_RANDOM_WEIGHTS:-} ]]; then
  export HF_HUB_OFFLINE=1
  echo "No model hub is used: the encoders are timed and compared with RANDOM WEIGHTS."
fi

step tests
step agreement
step benchmarks
step cosines

if ((${#failed[@]})); then
  printf '\nFailed on %s: %s\n' "$device" "${failed[*]}" >&2
  exit 1
fi
printf '\nNo step failed on %s.\n' "$device"
