"""Runs with chosen captions. Their media stores, selection and scores come from the real stages."""

import json
import shutil
from collections import defaultdict

import pytest
from builders import counting_video, tone
from lxml import html

from avcap.core.clips import Clip, Dataset, Source
from avcap.formats.outputs import write_captions
from avcap.formats.store import create_store, put
from avcap.media.probe import probe_audio, probe_frames, probing
from avcap.plan.experiment import Plan
from avcap.report.outline import outline
from avcap.report.page import RunFiles, write_page
from avcap.stages.coverage import read_statuses, select_clips
from avcap.stages.score import score_all, summarise


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return counting_video(tmp_path_factory.mktemp("media") / "clip.mp4", 48, sound=tone(2))


@pytest.fixture
def page_of(tmp_path, video):
    def build(config, references, said, media=None, attention=None):
        """`said` has captions by system and clip. Where it has none, a system says the first reference."""
        plan = Plan(config, "unused")
        shown = plan.settings.report.shown
        splits = dict.fromkeys(references, shown) | {split: split for split in {"train", "val", "test"} - {shown}}
        captions = {i: ["nothing at all"] for i in splits} | references
        clip_files = {i: (media or {}).get(i, video) for i in splits}
        frames, audio = write_stores(tmp_path, clip_files)
        videos = {i: Source(str(file)) for i, file in clip_files.items()}
        dataset = Dataset([Clip(i, Source(""), Source(""), split) for i, split in splits.items()], captions)
        selection, clips = tmp_path / "selection.json", tmp_path / "clips.csv"
        select_clips(dataset, read_statuses([frames], [audio]), False, selection, clips)
        outputs = {
            (name, "mbr-cider" if plan.systems[name].members else "beam"): [tmp_path / name] for name in plan.systems
        }
        for (name, _), (file,) in outputs.items():
            write_captions(file, ({i: own[0] for i, own in references.items()} | said.get(name, {})).items())
        scores, comparisons = tmp_path / "scores.csv", tmp_path / "comparisons.csv"
        decodings = [(*key, shown, files) for key, files in outputs.items()]
        runs, summary = score_all(decodings, selection, plan.settings.scoring, scores), tmp_path / "summary.csv"
        summarise(runs, {x: x for x in plan.systems}, plan.settings.scoring, summary, comparisons, tmp_path / "samples")
        explained = {name: tmp_path / f"{name}.jsonl" for name in attention or {}}
        for name, file in explained.items():
            file.write_text("".join(json.dumps(record) + "\n" for record in attention[name]))
        logs = {"score": {"": [tmp_path / "gone.log"]}}
        files = RunFiles(
            scores, summary, comparisons, selection, clips, outputs, explained, {}, [frames], [audio], logs, videos
        )
        write_page(tmp_path / "report.html", outline(plan), files, plan.settings.scoring.confidence)
        return html.parse(tmp_path / "report.html", html.HTMLParser(huge_tree=True)).getroot()

    return build


def write_stores(folder, files):
    clips_of = defaultdict(list)
    for clip_id, file in files.items():
        clips_of[str(file)].append(clip_id)
    stages = {
        folder / "frames.h5": ({"fps": 24}, lambda source: probe_frames(source, keep_all=False)),
        folder / "audio.h5": ({"rate_hz": 16_000}, lambda source: probe_audio(source, 16_000, "mix")),
    }
    for path, (settings, probe) in stages.items():
        with create_store(path, settings) as store:
            for file, entry in probing(probe, Source, 1)(list(clips_of)):
                for clip_id in clips_of[file]:
                    put(store, clip_id, entry)
    return list(stages)


@pytest.fixture
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
