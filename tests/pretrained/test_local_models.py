"""Transformers' models as `--model`, and the settings of pretrained captioners."""

import json
from pathlib import Path

import pytest
import tiny_captioners as tiny
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from avcap import UserError
from avcap.core.keys import digest
from avcap.plan.experiment import Plan
from avcap.systems.memory import MemorySystem

FAMILIES = [tiny.smolvlm, tiny.llava, tiny.qwen3_vl, tiny.git_video, tiny.blip, tiny.vit_bert]


@pytest.mark.parametrize("save", FAMILIES)
def test_each_family_captions_videos_and_stills_by_what_they_show(save, clips, predict):
    Image.radial_gradient("L").resize((48, 32)).save("still.png")
    captions = [caption for caption, _ in predict([*clips, "still.png"], save(Path("model")))]
    assert all(caption.lower().startswith("word") for caption in captions)
    assert len(set(captions)) > 1


@pytest.mark.parametrize("save", [tiny.smolvlm, tiny.llava, tiny.qwen3_vl])
def test_the_prompt_and_the_frames_reach_the_model_and_the_prompt_is_not_echoed(save, clips, predict):
    model, asked = save(Path("model")), {"prompt": "word1 word2 word3 word4", "length": "short", "frames": 2}
    changes = [{}, {"prompt": "word9"}, {"frames": 5}]
    first, *others = ([row.caption for row in predict(clips, model, **asked | change)] for change in changes)
    assert first not in others
    assert not any(asked["prompt"] in caption for caption in first)


@pytest.mark.parametrize("save", [tiny.smolvlm, tiny.llava])
def test_an_answer_is_marked_when_it_reaches_the_limit(save, clips, predict):
    model = save(Path("model"))
    (model / "generation_config.json").write_text('{"eos_token_id": 5, "suppress_tokens": [0, 1, 2, 3, 4, 5]}')
    [(cut, _)] = predict(clips[:1], model, prompt="word1", length="short")
    assert cut.endswith("…")
    assert len(cut.split()) == 39
    (model / "generation_config.json").write_text('{"eos_token_id": 5, "forced_eos_token_id": 5}')
    assert not predict(clips[:1], model, prompt="word1", length="short")[0].caption.endswith("…")


def test_a_batch_of_unlike_clips_gives_each_the_caption_that_it_gets_alone(clips, predict):
    Image.radial_gradient("L").save("still.png")
    model, files = tiny.smolvlm(Path("model")), [clips[0], "still.png", clips[1]]
    assert predict(files, model) == [predict([file], model)[0] for file in files]


def test_an_empty_answer_is_reported(clips, predict):
    model = tiny.smolvlm(Path("model"))
    (model / "generation_config.json").write_text('{"eos_token_id": 5, "sequence_bias": [[[5], 100.0]]}')
    assert predict(clips[:1], model, prompt="word1")[0].cause.reason == "the model's answer is empty"


def test_a_placeholder_in_a_prompt_is_only_text(clips, predict):
    assert predict(clips[:1], tiny.smolvlm(Path("model")), prompt="What is in <image>?")[0].caption


def test_each_setting_is_part_of_the_key_of_finished_work(opened):
    model = tiny.smolvlm(Path("model"))
    settings = [{}, {"prompt": "Why?"}, {"prompt": "Why?", "length": "short"}, {"length": "long"}, {"frames": 7}]
    settings.append({"prompt": "Describe this video in one short sentence.", "length": "short"})
    assert len({digest(opened(model, **own).fingerprint()) for own in settings}) == len(settings)
    assert opened(model, length="short").fingerprint() == opened(model).fingerprint()


def test_the_settings_of_release_0_2_0_find_its_finished_captions():
    entry = {"captioner": "smolvlm2", "weights": "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "frames": 4}
    entry |= {"prompt": "Describe this video in one short sentence.", "length": "short"}
    assert digest(Plan({"systems": [entry]}, "unused").systems["smolvlm2"].fingerprint()) == "06e25a08b2c40339"


def test_weights_in_the_older_format_are_read(clips, predict):
    model = tiny.llava(Path("model"))
    before = predict(clips[:1], model)
    torch.save(load_file(model / "model.safetensors"), model / "pytorch_model.bin")
    (model / "model.safetensors").unlink()
    assert predict(clips[:1], model) == before


def test_a_missing_tensor_is_never_made_up(clips, predict):
    weights = tiny.llava(Path("model")) / "model.safetensors"
    save_file({name: x for name, x in load_file(weights).items() if "projector" not in name}, weights)
    with pytest.raises(UserError, match="its weights lack"):
        predict(clips, "model")


@pytest.mark.parametrize("kind", ["bert", "own_code"])
def test_another_kind_of_model_is_refused(kind, opened):
    Path("model").mkdir()
    Path("model/config.json").write_text(json.dumps({"model_type": kind}))
    with pytest.raises(UserError, match=f"of the type '{kind}'"):
        opened("model")


def test_a_mistyped_path_is_not_looked_up_on_the_hub(opened):
    Path("models").mkdir()
    with pytest.raises(UserError, match="There is no model folder models/vgg61"):
        opened("models/vgg61")


@pytest.mark.parametrize("option", [{"prompt": "Why?"}, {"length": "long"}, {"frames": 2}, {"server": "http://[::1]"}])
def test_an_option_that_no_model_can_use_is_refused(option, opened, monkeypatch):
    Path(MemorySystem.description).write_text("{}")
    monkeypatch.setattr(MemorySystem, "open", lambda *_: MemorySystem.model_construct())
    with pytest.raises(UserError, match=f"--{next(iter(option))} is for a"):
        opened(".", **option)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"captioner": "smolvlm"}, "Write smolvlm2, a folder, or a hub name"),
        ({"captioner": "a/b", "weights": "c/d"}, "leave out `weights`"),
        ({"captioner": "smolvlm2", "frames": 0}, "systems.0.frames cannot be 0"),
        ({"captioner": "smolvlm2", "prompt": " "}, "systems.0.prompt cannot be"),
        ({"server": "http://localhost"}, "systems.0.captioner is needed"),
    ],
)
def test_a_faulty_entry_is_explained(entry, message):
    with pytest.raises(UserError, match=message):
        Plan({"systems": [entry]}, "unused")
