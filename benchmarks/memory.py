"""Building a memory, its search, captions from it, and pre-training on text, at a small size and at ten times that."""

import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from harness import AVCAP, Row, command, isolated, started, timed
from interfaces import GROWTH, growth

import avcap
from avcap.formats.captions import read_captions
from avcap.formats.spreadsheet import write_csv
from avcap.settings.hardware import Hardware, usable_cores

NEEDS_HUB = True
GROUPS, EXACT, CLIPS = 30, 100, 4  # at the small size
SEARCHED_GROUPS, QUERIES, WIDTH = 5000, 64, 768


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    groups = list(read_captions(data / "msrvtt-mini/extra_captions.csv").values())
    videos, hardware = sorted(data.glob("msrvtt-mini/videos/*.mp4")), Hardware(device=device, threads=usable_cores())
    sizes = scale, GROWTH * scale
    with tempfile.TemporaryDirectory() as name:
        model, built = Path(name, "memory"), []
        for size in sizes:
            rows = ({"id": n, "caption": text} for n, group in enumerate(groups[: GROUPS * size]) for text in group)
            write_csv(Path(name, "texts.csv"), ["id", "caption"], rows)
            options = ["--exact", EXACT * size, "--overwrite", "--device", device]
            built.append(command(*AVCAP, "memory", Path(name, "texts.csv"), "-o", model, *options))
        yield growth("`avcap memory`", sum(map(len, groups[: GROUPS * scale])), "captions", *built)
        # Start-up is the same at both sizes, so the difference is the further clips' alone.
        few, many = (isolated(avcap_caption, videos[: CLIPS * size], model, device) for size in sizes)
        each = (many.seconds - few.seconds) / (CLIPS * (sizes[1] - sizes[0]))
        target = "under 0.5 s a clip" + (", missed" if each >= 0.5 else "")
        note = f"{each:.3f} s a clip, after {few.seconds - each * CLIPS * scale:.1f} s of start-up"
        yield Row("captions from a memory", CLIPS * sizes[1], "clips", many, target=target, note=note, as_rate=False)
    searches = (isolated(search, list(islice(cycle(groups), SEARCHED_GROUPS * size)), hardware) for size in sizes)
    yield growth(f"a memory's lists for {QUERIES} clips, random vectors", SEARCHED_GROUPS * scale, "groups", *searches)
    epochs = (isolated(pretrain, groups[: 2 * GROUPS * size], hardware) for size in sizes)
    yield growth("an epoch of pre-training on text, random vectors", 2 * GROUPS * scale, "groups", *epochs)


def pretrain(groups: list[list[str]], hardware: Hardware) -> None:
    from avcap.models.trained_model import Input
    from avcap.settings.captioner import ModelSettings, Reading, TrainingSettings
    from avcap.training.fit import TrainingData, fit
    from avcap.training.text_clips import Texts, with_text_clips

    vectors = np.random.default_rng(0).standard_normal((len(groups), WIDTH), np.float32)
    real = {str(n): groups[n] for n in range(10)}
    inputs = [Input(name="random", width=WIDTH, features={}, reading=Reading())]
    data = TrainingData(inputs, {i: [vectors[int(i), None]] for i in real}, real, real)
    model, settings, runtime = (
        ModelSettings(cells=256, embedding=128),
        TrainingSettings(max_epochs=1),
        started(hardware),
    )
    fit(data, model, settings, runtime)
    with timed():
        fit(with_text_clips(data, Texts(list(real), groups, {"random": vectors}), settings), model, settings, runtime)


def avcap_caption(videos: list[Path], model: Path, device: str) -> None:
    assert len(avcap.caption(videos, model, device=device).captions) == len(videos)


def search(groups: list[list[str]], hardware: Hardware) -> None:
    from avcap.decoding.mbr import idf_of
    from avcap.retrieval.memory import Index, Memory
    from avcap.settings.texts import MemorySettings

    random, runtime = np.random.default_rng(0), started(hardware)
    space = Index.of("random", {}, random.standard_normal((len(groups), WIDTH), np.float32).astype(np.float16))
    memory = Memory(groups, [space], idf_of(groups[:500]), MemorySettings())
    clips = {str(n): [random.standard_normal((8, WIDTH), np.float32)] for n in range(QUERIES)}
    list(memory.retrieve(dict(islice(clips.items(), 2)), runtime))
    with timed():
        list(memory.retrieve(clips, runtime, hardware.threads))
