"""The presets, from a loopback server that stands in for the archives, the video site and the weight files."""

import json
import shutil
import signal
import tarfile

import pytest
import yaml
from builders import counting_video, tone
from loopback import FileServer, Stall
from PIL import Image
from projects import SMALL, call, kill, planned, read_rows, run, running, write_rows
from scipy.io import wavfile
from weight_files import c3d_weights, save_c3d, save_soundnet, soundnet_weights

import avcap
from avcap.settings.overrides import merged

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("ffmpeg"), reason="downloads are cut with the ffmpeg program"),
]

IDS = [f"-source_00{number}_{start}_{start + 1}" for number in range(4) for start in (0, 2)]


@pytest.fixture
def server(tmp_path):
    """A small MSVD: silent clips in an archive, and their sources with sound. The last source is gone."""
    site = tmp_path / "site"
    site.mkdir()
    with tarfile.open(site / "YouTubeClips.tar", "w") as archive:
        for number, clip_id in enumerate(IDS):
            archive.add(counting_video(tmp_path / "clip.avi", 16 + number), f"YouTubeClips/{clip_id}.avi")
    for number in range(3):
        counting_video(site / f"-source_00{number}.mp4", 96, sound=tone(4, 300 * (number + 1)))
    lines = [f"{i} {subject} is counting to {n % 2}" for n, i in enumerate(IDS) for subject in ("A man", "A cat")]
    (site / "AllVideoDescriptions.txt").write_text("\n".join(["# A few generated clips", "", *lines]))
    with FileServer(site) as running_server:
        yield running_server


def initialised(folder, preset, server, **changes):
    config = avcap.init(folder, preset)
    dataset = {
        "captions": server.url("AllVideoDescriptions.txt"),
        "media": server.url("YouTubeClips.tar"),
        "youtube_url": server.url() + "{id}.mp4",
        "splits": {"train": [*IDS[:3], IDS[7]], "val": IDS[3:4], "test": IDS[4:7]},
    }
    changes = SMALL | {"dataset": dataset, "download": {"videos_per_minute": 6000}} | changes
    config.write_text(yaml.safe_dump(merged(yaml.safe_load(config.read_text()), changes)))
    return folder


def table_rows(path):
    table = path.read_text().strip().rpartition("\n\n")[2]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


def test_msvd_runs_from_an_archive_to_all_14_rows(tmp_path, server):
    save_c3d(server.folder / "c3d.pickle", c3d_weights())
    save_soundnet(server.folder / "sound8.npy", soundnet_weights())
    encoders = {"c3d": {"weights": server.url("c3d.pickle")}, "soundnet": {"weights": server.url("sound8.npy")}}
    folder = initialised(tmp_path / "project", "msvd", server, encoders=encoders)

    call(folder, "snakemake", "--cores", "2", "fetch")
    requests = len(server.requests)
    call(folder, "snakemake", "--cores", "2")
    assert len(server.requests) == requests

    header, _, *rows = table_rows(folder / "results/msvd/msvd/table.md")
    assert header[-2:] == ["published BLEU-4 (MSVD, 670 clips)", "published METEOR (MSVD, 670 clips)"]
    assert [row[0] for row in rows] == ["unimodal"] * 4 + ["early"] * 4 + ["late"] * 4 + ["early+late"] * 2
    assert (rows[0][-2:], rows[-1][-2:]) == (["0.464", "0.309"], ["0.529", "0.333"])
    assert all(float(cell) >= 0 for row in rows for cell in row[2:])
    clips = {row["id"]: (row["used"], row["sound"]) for row in read_rows(folder / "results/msvd/msvd/clips.csv")}
    assert clips == dict.fromkeys(IDS[:6], ("yes", "ok")) | dict.fromkeys(IDS[6:], ("yes", "lost"))
    assert not planned(folder)

    run(folder, "encoders.c3d={model: 'toy_encoders:Colour'}", "systems=[vgg16, c3d]", "experiment=swapped")
    assert [row[1] for row in table_rows(folder / "results/msvd/swapped/table.md")[2:]] == ["vgg16", "c3d †"]
    assert "Not the paper's system" in (folder / "results/msvd/swapped/table.md").read_text()


def test_boaw_leaves_out_silent_clips_and_pretrains_on_images_and_tagged_sounds(tmp_path, server):
    small = {"codebook_size": 8}
    encoders = {"boaw": small, "boaw_pca": small | {"pca": 2}, "vgg16_mean": {"model": "toy_encoders:Colour"}}
    folder = initialised(tmp_path / "project", "boaw", server, encoders=encoders)
    run(folder)
    results = folder / "results/msvd/boaw"
    assert [row[1] for row in table_rows(results / "table.md")[2:]] == ["audio", "visual †", "fused †"]
    assert "Not run, since no data is named" in (results / "table.md").read_text()
    assert {row["id"] for row in read_rows(results / "clips.csv") if row["used"] == "no"} == set(IDS[6:])

    (folder / "images").mkdir()
    for number in range(10):
        Image.new("RGB", (30, 20), (25 * number, 0, 0)).save(folder / f"images/{number}.jpg")
        wavfile.write(folder / f"{number}.wav", 8000, tone(0.5, 100 + 50 * number, 8000).astype("float32"))
    coco = {
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(10)],
        "annotations": [{"image_id": number, "caption": "A red wall."} for number in range(10)],
    }
    (folder / "coco.json").write_text(json.dumps(coco))
    write_rows(folder / "sounds.csv", [("id", "path", "tags"), *((n, f"{n}.wav", "hum") for n in range(10))])
    write_rows(folder / "described.csv", [("id", "caption"), *((n, "A low hum. Please credit me.") for n in range(10))])
    run(
        folder,
        "pretraining.images={clips: images, captions: coco.json}",
        "pretraining.sounds={clips: sounds.csv, captions: described.csv, tag_filter: true}",
    )
    assert len(table_rows(results / "table.md")[2:]) == 5
    audio, visual = (
        set(json.loads((results / f"models/{name}-pretrained/model.json").read_text())["vocabulary"])
        for name in ("audio", "visual")
    )
    assert {"hum", "counting"} < audio
    assert "credit" not in audio
    assert {"wall", "counting"} < visual


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_during_a_download_is_resumed(tmp_path, server, how):
    folder = initialised(tmp_path / "project", "msvd", server, systems=["mfcc"])
    server.script("-source_001.mp4", None, Stall(2000))
    with running(folder, until=server.stalled.is_set) as process:
        kill(process, how)
    run(folder, target=["features"])
    assert [row["sound"] for row in read_rows(folder / "results/msvd/status.csv")] == ["ok"] * 6 + ["lost"] * 2
    assert "raise dataset.max_sound_loss" in run(folder, "dataset.max_sound_loss=0.1", fails=True)


@pytest.mark.parametrize(
    ("preset", "captions"),
    [
        ("msvd", "[{0}/msvd/raw_captions.json]"),
        ("msrvtt", "[{0}/msrvtt/train_val_annotation.zip, {0}/msrvtt/test_videodatainfo.json.zip]"),
    ],
)
def test_the_whole_run_is_planned_from_the_real_annotations(tmp_path, real_data, preset, captions):
    counts = planned(tmp_path, f"dataset.captions={captions.format(real_data)}", preset=preset)
    assert (counts["archive"], counts["train_system"], counts["mbr_system"]) == (1, 8, 6)
    assert counts["features_shard"] == 4 * {"msvd": 4, "msrvtt": 32}[preset]
