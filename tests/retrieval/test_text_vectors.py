"""The text towers against transformers' own, the estimate that stands in for one, and clips made from text."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_towers import SENTENCES, WORDS, save_siglip, save_xclip
from tokenizers import Tokenizer
from torch.nn.functional import normalize

from avcap.core.errors import UserError
from avcap.encoders.catalog import make_encoder
from avcap.encoders.text_encoders import clip_tower, siglip_tower
from avcap.models.trained_model import Input
from avcap.retrieval.embedding import embed_groups, estimate
from avcap.settings.captioner import Reading, TrainingSettings
from avcap.settings.hardware import Hardware
from avcap.settings.texts import TextSettings
from avcap.training.fit import TrainingData
from avcap.training.text_clips import Texts, with_text_clips

EXACT = Hardware(device="cpu", precision="float32", threads=2)
captions = st.lists(st.lists(st.sampled_from([*WORDS[3:6], "A", "猫"]), max_size=20).map(" ".join), min_size=1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("towers")
    return folder, {"siglip2": save_siglip(folder / "siglip2"), "xclip": save_xclip(folder / "xclip")}


@torch.no_grad()
def reference(saved, name, texts):
    folder, models = saved
    tokenizer = Tokenizer.from_file(str(folder / name / "tokenizer.json"))
    tokenizer.enable_truncation(16)
    tokenizer.enable_padding(length=16)
    ids = torch.tensor([tokenizer.encode(text.lower()).ids for text in texts])
    return normalize(models[name].get_text_features(input_ids=ids).pooler_output).numpy()


@pytest.mark.parametrize(("name", "tower"), [("siglip2", siglip_tower), ("xclip", clip_tower)])
@given(texts=captions)
def test_a_tower_gives_what_transformers_gives(saved, name, tower, texts):
    ours = tower(saved[0] / name, EXACT.start())(texts)
    np.testing.assert_allclose(ours, reference(saved, name, texts), atol=1e-3)


def test_a_group_is_the_mean_of_its_captions_with_their_repeats(saved, tmp_path):
    groups = [[SENTENCES[0], SENTENCES[0], SENTENCES[99]], [SENTENCES[99]]]
    encoder = make_encoder("siglip2", {"weights": str(saved[0] / "siglip2")})
    expected = [reference(saved, "siglip2", group).mean(0) for group in groups]
    np.testing.assert_allclose(embed_groups(groups, encoder, TextSettings(), EXACT, tmp_path), expected, atol=1e-3)


def test_beyond_the_exact_count_the_vectors_are_estimated(saved, tmp_path):
    encoder = make_encoder("siglip2", {"weights": str(saved[0] / "siglip2")})
    settings = TextSettings(exact=100, guide=str(saved[0] / "xclip"))
    ours, exact = (
        embed_groups([[x] for x in SENTENCES], encoder, settings, EXACT, tmp_path),
        reference(saved, "siglip2", SENTENCES),
    )
    errors = np.square(ours - exact).sum(1)
    assert (errors < 1e-5).sum() == 100
    assert errors.mean() < 0.5 * exact.var(0).sum()


@pytest.mark.parametrize("damage", [b"", b"\x01", bytes(200)], ids=["clean", "half a value", "zeros"])
def test_embedding_resumes_after_a_kill(saved, tmp_path, damage):
    tower = replace(siglip_tower(saved[0] / "siglip2", EXACT.start()), batch=10)
    calls = []

    def counted(rows):
        calls.append(len(rows))
        if len(calls) > 8:
            raise KeyboardInterrupt
        return tower.run(rows)

    with pytest.raises(KeyboardInterrupt):
        replace(tower, run=counted)(SENTENCES[:120], tmp_path / "kept")
    with (tmp_path / "kept").open("ab") as file:
        file.write(damage)
    calls.clear()
    np.testing.assert_array_equal(
        replace(tower, run=counted)(SENTENCES[:120], tmp_path / "kept"), tower(SENTENCES[:120])
    )
    assert sum(calls) <= 50


def test_the_estimate_uses_both_the_guide_and_the_words():
    random = np.random.default_rng(0)
    guide, words = random.normal(size=(600, 4)), random.choice(["cat", "dog"], 600)
    truth = np.column_stack([guide @ [0.1, 0.2, 0, -0.1] + 1, words == "cat"])
    found = estimate([f"a {word}" for word in words], guide, np.arange(300), truth[:300])
    np.testing.assert_allclose(found, truth, atol=0.02)


def made_up(train_clips=200, noise=0.1):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(train_clips + 500, 6)).astype(np.float32)
    ids = [f"clip{n}" for n in range(train_clips)]
    seen = (2 * vectors + 5 + noise * random.normal(size=vectors.shape)).astype(np.float32)
    features = {i: [np.ones((4, 3), np.float32), np.stack([x - 1, x + 1])] for i, x in zip(ids, seen, strict=False)}
    features["held-out"] = [None, np.full((1, 6), 1e6, np.float32)]
    inputs = [Input(name=name, width=n, features={}, reading=Reading()) for name, n in [("ear", 3), ("eye", 6)]]
    data = TrainingData(inputs, features, {i: ["a rare word"] for i in ids}, {"held-out": ["a secret"] * 9})
    groups = [["a rare word"]] * train_clips + [[f"{n} {k}" for k in range(7)] for n in range(500)]
    return with_text_clips(data, Texts(ids, groups, {"eye": vectors}), TrainingSettings()), vectors[train_clips:]


def test_text_clips_lie_where_real_clips_with_their_captions_would():
    data, vectors = made_up()
    new = [i for i in data.train if not i.startswith("clip")]
    assert sorted(x for i in new for x in data.train[i]) == sorted(f"{n} {k}" for n in range(500) for k in range(7))
    assert max(len(data.train[i]) for i in new) <= TrainingSettings().captions_per_clip
    assert all(data.features[i][0] is None for i in new)
    offsets = np.array([data.features[i][1][0] - 2 * vectors[int(data.train[i][0].split()[0])] for i in new])
    assert offsets.mean() == pytest.approx(5, abs=0.02)
    assert 0.04 < offsets.std() < 0.1
    assert sorted(data.words.words) == ["a", "rare", "word"]


def test_text_clips_need_real_ones_to_go_by():
    with pytest.raises(UserError, match="at least two training clips that eye can see"):
        made_up(train_clips=1)
