"""Exactly which rules rerun after each kind of change."""

import json
import shutil

import pytest
from builders import counting_video
from projects import call, jobs, planned, read_rows, run, write_rows

from avcap.encoders.catalog import BUILT_IN, make_encoder
from avcap.plan.data import shard_names
from avcap.plan.provenance import RECORDS
from avcap.project import ROOT
from avcap.settings.base import Settings
from avcap.settings.experiment import ExperimentSettings

NOTHING = set()
TABLE = {"table", "page"}
SCORES = TABLE | {"scores"}
MBR = SCORES | {"mbr_system"}
SEARCH = MBR | {"generate_system"}
TRAINING = SEARCH | {"train_system"}
SELECTION = TRAINING | {"selection"}
SOUND_FEATURES = TRAINING | {"features_shard"}
NETWORK_FEATURES = SOUND_FEATURES | {"weights"}
MEDIA = SELECTION | {"frames_shard", "audio_shard", "status", "features_shard"}

CHANGES = {
    "experiment": ("other", SELECTION),
    "keep_frames": ("true", {"frames_shard"}),
    "device": ("cpu", NOTHING),
    "precision": ("float32", NETWORK_FEATURES),
    "systems": ("[colour, colour+mfcc]", SCORES),
    "pretraining": ("{unused: null}", NOTHING),
    "published": ("{source: a paper, encoders: {}, results: []}", TABLE),
    "report.splits": ("val", SCORES),
    "dataset.name": ("other", MEDIA | {"weights"}),
    "dataset.clips": ("data/reversed.csv", NOTHING),
    "dataset.captions": ("data/edited.csv", SELECTION),
    "dataset.splits": ("data/resplit.csv", SELECTION),
    "dataset.leave_out": ("[clip0]", SELECTION),
    "dataset.leave_out_silent": ("true", SELECTION),
    "dataset.tag_filter": ("true dataset.clips=data/tagged.csv", SELECTION),
    "dataset.videos": ("true", NOTHING),  # false needs imported features, as in test_imported.py
    "dataset.max_video_loss": ("0.5", {"status"}),
    "dataset.max_sound_loss": ("0.5", {"status"}),
    # These count only by what they do to the clips, which have paths and a split of their own here.
    "dataset.layout": ("msrvtt", NOTHING),
    "dataset.id_map": ("data/id_map.txt", NOTHING),
    "dataset.media": ("data", NOTHING),
    "dataset.media_sha256": ("a" * 64, NOTHING),
    "dataset.sound": ("url", NOTHING),
    "dataset.youtube_url": ("http://127.0.0.1/{id}", NOTHING),
    "dataset.val_share": ("0.3", NOTHING),
    "dataset.test_share": ("0.3", NOTHING),
    "dataset.split_seed": ("1", NOTHING),
    "download.cookies": ("cookies.txt", NOTHING),
    "download.videos_per_minute": ("1", NOTHING),
    "download.retries": ("1", NOTHING),
    "download.backoff_seconds": ("1", NOTHING),
    "download.timeout_seconds": ("1", NOTHING),
    "download.max_height": ("240", NOTHING),
    "encoders.colour.model": ("toy_encoders:Stalling", NETWORK_FEATURES),
    "encoders.colour.weights": ("elsewhere", NETWORK_FEATURES),
    "encoders.colour.window": ("2", NETWORK_FEATURES),
    "encoders.colour.stride": ("2", NETWORK_FEATURES),
    "encoders.colour.max_vectors": ("2", NETWORK_FEATURES),
    "encoders.mfcc.frames_per_vector": ("4", SOUND_FEATURES),
    "encoders.mfcc.padded": ("true encoders.mfcc.model=whisper", NETWORK_FEATURES),
    "encoders.mfcc.pool": ("mean", TRAINING),
    "encoders.mfcc.codebook_size": ("8", TRAINING),
    "encoders.mfcc.pca": ("4", TRAINING),
    "encoders.mfcc.scaling": ("none", TRAINING),
    "encoders.mfcc.layer": ("none", TRAINING),
    "model.decoder": ("show_and_tell", TRAINING),
    "model.fusion": ("naive", TRAINING),
    "model.projection": ("3", TRAINING),
    "model.cells": ("3", TRAINING),
    "model.embedding": ("3", TRAINING),
    "model.attention": ("3", TRAINING),
    "model.hidden_layer": ("false", TRAINING),
    "model.dropout": ("0.01", TRAINING),
    "model.feature_dropout": ("0.01", TRAINING),
    "model.modality_dropout": ("0.01", TRAINING),
    "training.seed": ("1", TRAINING),
    "training.optimiser": ("rmsprop", TRAINING),
    "training.learning_rate": ("1e-5", TRAINING),
    "training.fine_tuning_rate": ("1e-5", NOTHING),  # no system here is pre-trained
    "training.weight_decay": ("0", TRAINING),
    "training.label_smoothing": ("0.01", TRAINING),
    "training.averaging": ("0", TRAINING),
    "training.batch_clips": ("3", TRAINING),
    "training.captions_per_clip": ("3", TRAINING),
    "training.max_epochs": ("3", TRAINING),
    "training.patience": ("1", TRAINING),
    "training.patience_updates": ("3", TRAINING),
    "training.select_by": ("rouge_l", TRAINING),
    "training.min_word_count": ("7", TRAINING),
    "training.max_words": ("3", TRAINING),
    "search.nbest": ("3", SEARCH),
    "search.beam": ("3", SEARCH),
    "search.max_words": ("3", SEARCH),
    # No system here reads the texts. test_modern.py has some that do.
    "texts.captions": ("[]", NOTHING),
    "texts.exact": ("100", NOTHING),
    "texts.guide": ("elsewhere", NOTHING),
    "memory.nbest": ("3", NOTHING),
    "memory.sharpness": ("3", NOTHING),
    "mbr.utilities": ("[bleu, cider]", MBR),
    "mbr.scale": ("0.7", MBR),
    "mbr.scales": ("[0.7]", MBR),
    "mbr.length_normalisation": ("0.7", MBR),
    "mbr.bleu_smoothing": ("0.7", MBR),
    "scoring.official": ("true", SCORES),
    "scoring.bootstrap_samples": ("10", SCORES),
    "scoring.confidence": ("0.9", SCORES),
    "scoring.seed": ("1", SCORES),
}


def every_setting():
    for name, field in ExperimentSettings.model_fields.items():
        if isinstance(field.default, Settings):
            yield from (f"{name}.{key}" for key in type(field.default).model_fields)
        elif name != "encoders":
            yield name
    yield from (f"encoders.{key}" for name in BUILT_IN for key in type(make_encoder(name, {})).model_fields)


def test_every_setting_has_an_entry_and_is_documented():
    listed = {key.replace(".colour.", ".").replace(".mfcc.", ".") for key in CHANGES}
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
    (folder / "data/id_map.txt").write_text("clip0 vid1\n")
    return folder


@pytest.mark.parametrize("key", CHANGES)
def test_a_setting_reruns_only_what_it_changes(with_other_tables, key):
    value, expected = CHANGES[key]
    assignments = f"{key}={value}".split(" ") if "=" in value else [f"{key}={value}"]
    assert set(planned(with_other_tables, *assignments)) == expected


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
    assert jobs(run(finished, "dataset.name=other", target=[target, "--dry-run"]))[target] == 1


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
    assert stores == {name for shard in shard_names(1030) for name in (f"{shard}.h5", f".{shard}.h5.parts")}
    grow(project, 1032)
    assert planned(project, "systems=mfcc")["features_shard"] <= 2
    assert computed() == 2


def test_an_edit_to_a_stages_source_is_pointed_out(project):
    assert "changed after" not in run(project, target=["--dry-run"])
    for file in (project / RECORDS).iterdir():  # as if the file had been different then
        record = json.loads(file.read_text())
        if "decoding/explain.py" in record["sources"]:
            record["sources"]["decoding/explain.py"] = "earlier"
            file.write_text(json.dumps(record))
    (message,) = [line for line in run(project, target=["--dry-run"]).splitlines() if "changed after" in line]
    assert "decoding/explain.py changed after generate_system ran" in message
    for path in message.partition("rm -r ")[2].split():
        (project / path).unlink()
    assert set(planned(project)) == SEARCH
