import shutil

import huggingface_hub
import pytest
from builders import counting_video
from hypothesis import given
from hypothesis import strategies as st
from projects import write_rows

import avcap
from avcap.core import fingerprints
from avcap.core.clips import Source
from avcap.core.fingerprints import Fingerprints, identity
from avcap.encoders.catalog import encoder_from_features, make_encoder, with_revision
from avcap.encoders.hub import PINNED, hub_folder
from avcap.formats.store import Store
from avcap.plan.experiment import Plan


@given(st.integers(1, 300_000), st.floats(0, 1, exclude_max=True), st.sampled_from([".wav", ".TIF", ".mp4"]))
def test_a_copy_has_the_same_identity_and_an_edit_another(tmp_path_factory, size, place, suffix):
    first, second = (tmp_path_factory.mktemp("files") / f"{name}{suffix}" for name in "ab")
    for file in first, second:
        file.write_bytes(bytes(size))
    assert identity(Source(str(first))) == identity(Source(str(second))) != identity(Source(str(first), end=1))
    at = int(place * size) if suffix != ".mp4" else round(place) * (size - 1)  # its samples include both ends
    second.write_bytes(bytes(at) + b"x" + bytes(size - at - 1))
    assert identity(Source(str(first))) != identity(Source(str(second)))


def test_the_cache_spares_reading_but_is_not_fooled_by_a_restored_time(tmp_path, monkeypatch):
    def fingerprint():
        with Fingerprints(tmp_path, lambda path: reads.append(path) or fingerprints.whole(path)) as known:
            return known.of(file)

    monkeypatch.setattr(fingerprints, "SETTLED_NS", -(10**9))
    file, reads = tmp_path / "a", []
    file.write_text("one")
    assert (before := fingerprint()) == fingerprint() and len(reads) == 1
    (tmp_path / "b").write_text("two")
    shutil.copystat(file, tmp_path / "b")
    (tmp_path / "b").replace(file)
    assert fingerprint() != before


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub whose `main` is the last of the list that this gives."""
    commits = ["1" * 40]

    def download(repository, file, revision):
        (path := tmp_path / (revision or commits[-1]) / file).parent.mkdir(exist_ok=True)
        path.write_text("{}")
        commits.append(commits[-1] if len(commits) > 1 else "2" * 40)  # it is updated after the first file
        return path

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return commits


def test_a_model_s_files_come_from_one_revision_and_ours_are_pinned(hub):
    folder = hub_folder("some/model", "model.safetensors")
    assert folder.name == "1" * 40 and (folder / "model.safetensors").exists()
    for name in ("vgg16", "xclip", "siglip2", "whisper"):
        weights = make_encoder(name, {}).weights
        assert hub_folder(weights).name == PINNED[weights]


def test_features_follow_a_hub_model_s_revision_and_a_trained_model_keeps_its_own(hub):
    encoder = make_encoder("timm/some", {})
    stored = with_revision({"features": encoder.feature_settings("auto")})["features"]
    assert encoder.weights_identity() == "2" * 40
    assert hub_folder(encoder_from_features(stored).weights).name == "1" * 40


def test_loose_features_survive_a_move_and_follow_a_swap(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    files = [counting_video(folder / f"{name}.mp4", frames) for name, frames in (("a", 17), ("b", 33))]
    avcap.features(files, "toy_encoders:Colour", tmp_path / "f.h5")
    files = sorted(folder.rename(tmp_path / "moved").iterdir())
    avcap.features(files, "toy_encoders:Colour", tmp_path / "f.h5")
    spare = files[0].rename(tmp_path / "spare")
    files[1].rename(files[0])
    spare.rename(files[1])
    avcap.features(files, "toy_encoders:Colour", tmp_path / "f.h5")
    with Store(tmp_path / "f.h5") as store:
        assert [len(store[name]) for name in "ab"] == [3, 2]


@pytest.mark.parametrize(("words", "limits"), [(9, (30, 20)), (40, (60, 44)), (500, (750, 200))])
def test_the_default_lengths_follow_the_training_captions(tmp_path, words, limits):
    rows = [(n, "a " * (words if n else 900), ["train", "train", "val", "test"][n % 4]) for n in range(100)]
    write_rows(tmp_path / "captions.csv", [("id", "caption", "split"), *rows])
    (tmp_path / "1.mp4").touch()
    config = {"systems": "mfcc", "dataset": {"captions": tmp_path / "captions.csv", "media": tmp_path}}
    system = Plan(config, "unused").systems["mfcc"]
    assert (system.training.max_words, system.search.max_words) == limits
    assert Plan(config | {"search": {"max_words": 7}}, "unused").systems["mfcc"].search.max_words == 7
