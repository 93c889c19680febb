"""What a memory recalls, and its folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import call
from tiny_towers import SENTENCES, save_siglip

import avcap
from avcap.datasets.demo import demo_scenes
from avcap.datasets.demo_render import render_scene
from avcap.decoding.mbr import idf_of
from avcap.retrieval.folder import load_memory, save_memory
from avcap.retrieval.memory import Index, Memory
from avcap.settings.hardware import Hardware
from avcap.settings.texts import MemorySettings

RUNTIME = Hardware(device="cpu").start()
GROUPS = [
    ["so cute", "a cat sleeps on a sofa", "a cat sleeps", "the cat on a sofa"],
    ["a dog runs", "a dog runs fast"],
    ["a man sings"],
    ["people talk"],
]


def memory_of(vectors, clips=(), **settings):
    space = Index.of("eye", {}, np.array(vectors, np.float16), clips)
    return Memory(GROUPS, [space], idf_of(GROUPS), MemorySettings(**settings))


def retrieve(memory, *clips):
    features = {str(n): [None if x is None else np.array(x, np.float32, ndmin=2)] for n, x in enumerate(clips)}
    return [found for _, found in memory.retrieve(features, RUNTIME)]


def test_the_nearest_groups_consensus_leads_and_a_clip_without_pictures_gets_nothing():
    cat, blind, dog = retrieve(memory_of(np.eye(4)), [9, 0, 0, 0], None, [[0, 1, 0, 0], [0, 1, 0.1, 0]])
    assert (cat[0].caption, blind, dog[0].caption) == ("a cat sleeps on a sofa", [], "a dog runs fast")
    # One group stands two deviations above the other three, and the sharpness is 2.
    odds = dict(cat)
    assert odds["so cute"] - odds["a man sings"] == pytest.approx(4 - np.log(4), abs=1e-3)


def test_a_group_that_is_near_to_every_clip_is_marked_down():
    clip, usual = [0, 0, 0.6, 0.7], [np.array([[0, 0, 0, 1]], np.float32)]
    assert retrieve(memory_of(np.eye(4)), clip)[0][0].caption == "people talk"
    assert retrieve(memory_of(np.eye(4), usual), clip)[0][0].caption == "a man sings"


def distorted_pairs(count):
    """Caption embeddings, and clips that resemble them but for a strong noise in one dimension and an offset."""
    random = np.random.default_rng(0)
    captions = (0.2 * random.standard_normal((count, 16))).astype(np.float16)
    clips = captions + np.r_[1, [0.03] * 15] * random.standard_normal((count, 16)) + 0.3
    return captions, list(clips.astype(np.float32)[:, None])


def test_training_clips_teach_a_memory_to_find_the_captions_of_other_clips(tmp_path):
    captions, clips = distorted_pairs(500)
    groups = [[f"caption {n}"] for n in range(500)]

    def share_found(training):
        space = Index.of("x", {}, captions, training)
        save_memory(Memory(groups, [space], idf_of(groups), MemorySettings(nbest=1)), tmp_path)
        found = retrieve(load_memory(tmp_path), *clips[300:])
        return np.mean([[best.caption] == group for (best,), group in zip(found, groups[300:], strict=True)])

    assert share_found([None, *clips[1:300]]) > 0.9 > 0.7 > share_found(clips[:99])


@pytest.mark.parametrize("constant", ["captions", "clips"])
def test_training_pairs_that_never_vary_give_finite_scores(constant):
    captions, clips = distorted_pairs(100)
    captions, clips = (captions[[0] * 100], clips) if constant == "captions" else (captions, clips[:1] * 100)
    space = Index.of("x", {}, captions, clips)
    assert space.groups.isfinite().all() and space.biases.isfinite().all()


@given(st.integers(0, 2**32), st.integers(1, 9), st.sampled_from([0, 1]))
def test_a_list_is_a_sorted_distribution_whatever_else_is_in_the_batch(seed, nbest, spread):
    random = np.random.default_rng(seed)
    memory, clips = memory_of(spread * random.normal(size=(4, 3)), nbest=nbest), random.normal(size=(3, 3))
    found = retrieve(memory, *clips)[1]
    captions, logprobs = zip(*found, strict=True)
    assert len(set(captions)) == len(captions) == min(nbest, 8)
    assert list(logprobs) == sorted(logprobs, reverse=True)
    assert np.exp(logprobs).sum() == pytest.approx(1, abs=1e-3)
    assert dict(retrieve(memory, clips[1])[0]) == pytest.approx(dict(found), abs=1e-3)


def test_a_saved_memory_recalls_the_same(tmp_path):
    memory = memory_of(np.eye(4), [np.ones((1, 4), np.float32)])
    save_memory(memory, tmp_path)
    assert retrieve(load_memory(tmp_path), [3, 2, 1, 0]) == retrieve(memory, [3, 2, 1, 0])


def test_a_memory_of_format_version_1_opens():
    stored = load_memory(Path(__file__).parents[1] / "stored/version1/memory")
    assert retrieve(stored, [3, 2, 1, 0]) == retrieve(memory_of(np.eye(4), [np.ones((1, 4), np.float32)]), [3, 2, 1, 0])
    unseen_and_stored = np.array([0, *idf_of(GROUPS).keys])
    assert stored.idf.weights(unseen_and_stored) == pytest.approx(idf_of(GROUPS).weights(unseen_and_stored))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    save_siglip(folder / "tiny")
    (folder / "texts.txt").write_text("\n".join(SENTENCES[::9]))
    call(folder, "avcap", "memory", "texts.txt", "-o", "mine", "--set", f"weights={folder / 'tiny'}")
    return folder, render_scene(demo_scenes()[0], folder)


def test_a_memory_built_from_text_alone_captions_a_video(built):
    folder, video = built
    [row] = avcap.caption(video, folder / "mine").captions
    assert row.caption in SENTENCES[::9]


def test_a_memory_is_replaced_only_when_asked(built, tmp_path):
    folder, _ = built
    copy, weights = shutil.copytree(folder / "mine", tmp_path / "copy"), str(folder / "tiny")
    (tmp_path / "two.txt").write_text("a ball\na box\n")
    with pytest.raises(avcap.UserError, match="holds a memory already"):
        avcap.memory(tmp_path / "two.txt", copy, weights=weights)
    with pytest.raises(avcap.UserError, match="another kind of model"):
        avcap.memory(tmp_path / "two.txt", weights, overwrite=True, weights=weights)
    with pytest.raises(avcap.UserError, match="Choose siglip2 or xclip"):
        avcap.memory(tmp_path / "two.txt", tmp_path / "new", encoder="vgg16")
    assert len(load_memory(copy).groups) == len(SENTENCES[::9])
    assert len(load_memory(avcap.memory(tmp_path / "two.txt", copy, overwrite=True, weights=weights)).groups) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": [["a ball"]]}, "vectors do not match"),
        ({"groups": "text"}, "not lists of captions"),
        ({"format_version": 99}, "newer avcap"),
        ({"inputs": [{"name": "x", "features": {"model": "os:system"}}]}, "--trust-code"),
    ],
)
def test_a_damaged_memory_is_refused(built, tmp_path, change, message):
    folder, video = built
    description = shutil.copytree(folder / "mine", tmp_path / "copy") / "memory.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | change))
    with pytest.raises(avcap.UserError, match=message):
        avcap.caption(video, tmp_path / "copy")
