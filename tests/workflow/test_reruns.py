"""Exactly which rules rerun after each kind of change."""

import json
import shutil
import tarfile

import pytest
import yaml
from builders import counting_video, tone
from loopback import FileServer
from projects import SMALL, call, dry_run, planned, read_rows, run, write_rows
from setting_changes import (
    CHANGES,
    MEDIA,
    SEARCH,
    TABLE,
    TRAINING,
    WITH_DOWNLOADS,
    WITH_TEXTS,
    WITHOUT_VIDEOS,
    assignments,
)

import avcap
from avcap.core.settings import Settings
from avcap.encoders.catalog import BUILT_IN, make_encoder
from avcap.plan.data import shard_names
from avcap.plan.provenance import RECORDS
from avcap.project import ROOT
from avcap.settings.experiment import ExperimentSettings

pytestmark = pytest.mark.slow


def every_setting():
    for name, field in ExperimentSettings.model_fields.items():
        if isinstance(field.default, Settings):
            yield from (f"{name}.{key}" for key in type(field.default).model_fields)
        elif name != "encoders":
            yield name
    yield from (f"encoders.{key}" for name in BUILT_IN for key in type(make_encoder(name, {})).model_fields)


def test_every_setting_has_an_entry_and_is_documented():
    listed = {
        key.replace(".colour.", ".").replace(".mfcc.", ".")
        for key in CHANGES | WITH_DOWNLOADS | WITH_TEXTS | WITHOUT_VIDEOS
    }
    assert listed == set(every_setting())
    manual = "".join(path.read_text() for path in [ROOT / "config/README.md", *ROOT.glob("docs/*.md")])
    assert [key for key in listed if f"{key.rpartition('.')[2]}`" not in manual] == []


@pytest.fixture(scope="module")
def with_other_tables(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("tables") / "copy")
    clips = [list(row.values()) for row in read_rows(folder / "data/clips.csv")]
    write_rows(folder / "data/reversed.csv", [("id", "path", "split"), *clips[::-1]])
    write_rows(
        folder / "data/tagged.csv",
        [("id", "path", "split", "tags"), *([*row, "a"] for row in clips[:-1]), [*clips[-1], "z"]],
    )
    write_rows(folder / "data/resplit.csv", [("id", "split"), ("clip0", "val"), *(row[::2] for row in clips[1:])])
    (folder / "data/edited.csv").write_text((folder / "data/captions.csv").read_text().replace("red", "pink"))
    return folder


@pytest.mark.parametrize("key", CHANGES)
def test_a_setting_reruns_only_what_it_changes(with_other_tables, key):
    assert set(planned(with_other_tables, *assignments(key, CHANGES))) == CHANGES[key][1]


@pytest.fixture(scope="module")
def downloaded(tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("downloads are cut with the ffmpeg program")
    config = avcap.init(folder := tmp_path_factory.mktemp("downloaded"))
    ids = [f"source_{number:04}_0_1" for number in range(10)]
    with tarfile.open(folder / "clips.tar", "w") as archive:
        for number, clip_id in enumerate(ids):
            archive.add(counting_video(folder / f"{clip_id[:11]}.mp4", 24 + number, sound=tone(1)), f"{clip_id}.mp4")
    (folder / "source_0009.mp4").unlink()  # so that cookies and another attempt have something to ask for
    (folder / "other.tar").write_bytes((folder / "clips.tar").read_bytes() + bytes(512))
    for name, order in {"names.txt": ids, "swapped.txt": ids[::-1]}.items():
        (folder / name).write_text("".join(f"{clip_id} name{number}\n" for number, clip_id in enumerate(order)))
    (folder / "captions.txt").write_text("".join(f"name{n} a man counts to {n}\n" for n in range(10)))
    for name, caption in {"first.txt": "a man counts", "edited.txt": "a man waits"}.items():
        (folder / name).write_text("".join(f"{i} {caption}\n" for i in ids))
    dataset = {"name": "site", "layout": "msvd", "captions": "captions.txt", "id_map": "names.txt", "sound": "url"}
    with FileServer(folder) as server:
        settings = {
            "dataset": dataset | {"media": "clips.tar", "youtube_url": server.url() + "{id}.mp4"},
            "pretraining": {"first": {"captions": "first.txt", "media": "clips.tar"}},
            "systems": [{"name": "a", "encoders": "mfcc", "pretrain": "first"}, {"late": "a"}],
            "mbr": {"utilities": ["bleu"]},
        }
        config.write_text(yaml.safe_dump(SMALL | settings))
        run(folder)
    (folder / "cookies.txt").write_text("# Netscape HTTP Cookie File\n")
    return folder


@pytest.mark.parametrize("key", WITH_DOWNLOADS)
def test_a_setting_of_downloads_or_pretraining_reruns_only_what_it_changes(downloaded, key):
    assert set(planned(downloaded, *assignments(key, WITH_DOWNLOADS))) == WITH_DOWNLOADS[key][1]


def test_adding_a_system_trains_only_that_one(finished):
    added = planned(finished, "systems=[mfcc, colour, colour+mfcc, {late: [colour, colour+mfcc]}]")
    assert added == dict.fromkeys(["train_system", "generate_system", "scores", *TABLE], 1)


def test_threads_and_a_reinstall_rerun_nothing(project):
    # As after an upgrade, the scripts lie elsewhere and are newer than the results.
    shutil.copytree(ROOT / "workflow", project / "workflow", copy_function=shutil.copyfile)
    shutil.copyfile(ROOT / "Snakefile", project / "Snakefile")
    assert "Nothing to be done" in call(project, "snakemake", "--cores", "7", "--dry-run")


@pytest.mark.parametrize(
    "target", ["fetch", "frames", "audio", "features", "train", "generate", "mbr", "score", "report"]
)
def test_every_stage_has_a_target(finished, target):
    assert planned(finished, "dataset.name=other", arguments=[target])[target] == 1


def test_a_replaced_video_is_noticed_and_costs_one_clip(project):
    counting_video(project / "data" / read_rows(project / "data/clips.csv")[0]["path"], 30)
    assert set(planned(project)) == MEDIA
    run(project, target=["features"])
    for log in project.glob("results/small/logs/features/*.log"):
        assert "Computed 1 clips and reused 21" in log.read_text()


def test_a_deleted_result_is_made_again(project):
    shutil.rmtree(project / "results/small/trial/models/colour")
    assert planned(project) == dict.fromkeys(TRAINING, 1)


def grow(project, clips):
    """To so many clips, which share the files that are there."""
    rows = read_rows(project / "data/clips.csv")
    with (project / "data/clips.csv").open("a") as table, (project / "data/captions.csv").open("a") as captions:
        for number in range(len(rows), clips):
            table.write(f"more{number},{rows[0]['path']},train\n")
            captions.write(f"more{number},a ball\n")


def test_new_clips_cost_their_own_work_alone_even_when_the_shards_are_cut_anew(project):
    def computed():
        shutil.rmtree(project / "results/small/logs/features")
        run(project, "systems=mfcc", target=["features"])
        logs = project.glob("results/small/logs/features/mfcc*.log")
        return sum(int(log.read_text().split("Computed ")[1].split()[0]) for log in logs)

    grow(project, 1030)
    assert computed() == 1030 - 22
    stores = {path.name for path in project.glob("results/small/features/mfcc-*/*")}
    assert stores == {f"{shard}.h5" for shard in shard_names(1030)}
    grow(project, 1032)
    assert planned(project, "systems=mfcc")["features_shard"] <= 2
    assert computed() == 2


def test_an_edit_to_a_stages_source_is_pointed_out(project):
    assert "changed after" not in dry_run(project)
    for file in (project / RECORDS).iterdir():  # as if the file had been different then
        record = json.loads(file.read_text())
        if "decoding/explain.py" in record["sources"]:
            record["sources"]["decoding/explain.py"] = "earlier"
            file.write_text(json.dumps(record))
    (message,) = [line for line in dry_run(project).splitlines() if "changed after" in line]
    assert "'decoding/explain.py' changed after" in message
    assert set(planned(project, arguments=message.partition("add: ")[2].split())) == SEARCH
