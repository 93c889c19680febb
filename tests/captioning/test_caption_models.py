"""What `--model` accepts, and several models together."""

import json
import shutil
from pathlib import Path

import pytest
import toy_encoders
from builders import tone
from projects import call, read_rows, run, small_project

import avcap
from avcap import UserError
from avcap.formats.outputs import read_output


def edit(model, change):
    description = json.loads((model / "model.json").read_text())
    change(description)
    (model / "model.json").write_text(json.dumps(description))


@pytest.mark.slow
def test_copied_models_give_the_workflow_s_captions(tmp_path):
    project = small_project(tmp_path / "project")
    training = ["max_epochs=60", "learning_rate=0.03", "averaging=0", "select_by=bleu4"]  # so that captions differ
    inept = "{name: inept, encoders: mfcc, training: {max_epochs: 1, learning_rate: 1e-9}}"
    late = "{name: best, late: [colour, inept, colour+mfcc], weights: [1, 50, 2], screen: 0.3}"
    run(
        project,
        f"systems=[colour, colour+mfcc, {inept}, {late}]",
        "mbr={utilities: [cider, bleu], scales: [0.05, 0.2], length_normalisation: 0.5, bleu_smoothing: 0.3}",
        *(f"training.{setting}" for setting in training),
    )
    results = project / "results/small/trial"
    clips = {row["id"]: project / "data" / row["path"] for row in read_rows(project / "data/clips.csv")}
    tested = [clips[clip_id] for clip_id in read_output(results / "captions/colour/beam.test.jsonl")]
    for name in ["colour+mfcc", "best"]:
        shutil.copytree(results / "models" / name, name)
    shutil.rmtree(results / "models")

    def expected(system, decoding):
        captions = read_output(results / f"captions/{system}/{decoding}.test.jsonl")
        assert len(set(captions.values())) > 1
        return {clips[clip_id].stem: caption for clip_id, caption in captions.items()}

    def captions(**options):
        return {x.id: x.caption for x in avcap.caption(tested, "best", trust_code=True, threads=1, **options).captions}

    call(tmp_path, "avcap", "caption", *tested, "--model", "colour+mfcc", "--trust-code", "-o", "out.jsonl")
    assert read_output(Path("out.jsonl")) == expected("colour+mfcc", "beam")
    assert sorted(path.name for path in Path("best/members").glob("[!.]*")) == ["colour", "colour+mfcc"]
    assert captions() == expected("best", "mbr-cider") != captions(scale=50)
    assert captions(utility="bleu") == expected("best", "mbr-bleu")
    with pytest.raises(UserError, match="tuned for cider, bleu, and not for meteor"):
        captions(utility="meteor")
    with pytest.raises(UserError, match="--trust-code"):
        avcap.caption(tested, "best")


def test_models_share_an_encoder_that_is_loaded_once(make_model, make_video, batches, monkeypatch):
    loads, load = [], toy_encoders.Colour.load
    monkeypatch.setattr(toy_encoders.Colour, "load", lambda *given: loads.append(1) or load(*given))
    files = [make_video(f"{seed}.mp4", [(seed, 1)]) for seed in range(5)]
    done = avcap.caption(files, [make_model("a"), make_model("b", seed=1)], trust_code=True, threads=1)
    assert (len(done.captions), len(batches), len(loads)) == (5, 3, 1)


def test_a_model_outlives_a_new_version_of_its_encoder(make_model, make_video, monkeypatch, capsys):
    model, video = make_model(), make_video("a.mp4")
    before = avcap.caption(video, model, trust_code=True, threads=1).captions
    monkeypatch.setattr(toy_encoders.Colour, "version", 2)
    assert avcap.caption(video, model, trust_code=True, threads=1).captions == before != []
    assert "learnt from version 1" in capsys.readouterr().err


def test_a_model_imports_nothing_unless_it_is_trusted(make_model, make_video):
    model = make_model()
    Path("planted.py").write_text("open('ran', 'w')")
    edit(model, lambda description: description["inputs"][0]["features"].update(model="planted:Encoder"))
    with pytest.raises(UserError, match="--trust-code"):
        avcap.caption(make_video("a.mp4"), model)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no model folder"),
        (lambda m: (m / "model.json").unlink(), "has no model.json"),
        (lambda m: (m / "model.json").write_text("{"), "damaged"),
        (lambda m: (m / "model.json").write_text("[]"), "damaged"),
        (lambda m: (m / "search.json").write_text("[]"), "damaged"),
        (lambda m: (m / "model.safetensors").unlink(), "damaged"),
        (lambda m: (m / "model.safetensors").write_text("version https://git-lfs"), "damaged"),
        (lambda m: edit(m, lambda d: d.pop("vocabulary")), "lacks 'vocabulary'"),
        (lambda m: edit(m, lambda d: d["vocabulary"].pop()), "size mismatch"),
        (lambda m: edit(m, lambda d: d.update(vocabulary=list(range(8)))), "list of words"),
        (lambda m: edit(m, lambda d: d.update(inputs=[])), "damaged"),
        (lambda m: edit(m, lambda d: d.update(format_version=99)), "newer avcap"),
        (lambda m: edit(m, lambda d: d["inputs"][0]["features"].update(version=9)), "version 9 of 'mfcc'"),
        (lambda m: edit(m, lambda d: d["inputs"][0]["features"].update(model="mfc")), "no encoder 'mfc'"),
        (lambda m: edit(m, lambda d: d["inputs"][0]["features"].update(frames_per_vector=1)), "reads 260 values"),
    ],
)
def test_a_damaged_model_is_a_clear_error(make_model, make_video, damage, message):
    model = make_model(encoders=["mfcc"])
    damage(model)
    with pytest.raises(UserError, match=message):
        avcap.caption(make_video("a.mp4", sound=tone(1)), model, threads=1)
