from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.encoders.catalog import encoder_from_features, make_encoder
from avcap.encoders.importing import imported_features, report_missing
from avcap.formats.store import Entry, create_store, put

VECTORS = np.arange(12.0).reshape(3, 4)


def as_hdf5(folder, arrays):
    with h5py.File(folder / "features.h5", "w") as file:
        file.update(arrays)
    return folder / "features.h5"


def as_folder(folder, arrays):
    for name, array in arrays.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{name}.npy", array)
    (folder / "._a.npy").write_text("from macOS")
    return folder


def read(path, clip_ids, **settings):
    return dict(imported_features(clip_ids, make_encoder("imported", {"path": path, **settings})))


both = pytest.mark.parametrize("save", [as_hdf5, as_folder])


@both
def test_arrays_are_matched_by_id(save, tmp_path):
    names = {
        "a": "a",
        "train/b": "b",
        "c.mp4": "c",
        "x%2Fd": "x/d",
        "y/d": "y/d",
        "e/rgb": "e",
        "e\u0301": "é",
        "5%25": "5%",
    }
    found = read(save(tmp_path, {name: VECTORS + n for n, name in enumerate(names)}), list(names.values()))
    assert [entry.values[0, 0] for entry in found.values()] == list(range(len(names)))


@both
def test_shapes_and_types_become_float32_sequences(save, tmp_path):
    arrays = {"a": VECTORS.astype("f2"), "b": VECTORS.astype(">f8"), "c": VECTORS[None, :, :, None].astype("u1")}
    found = read(save(tmp_path, arrays | {"d": VECTORS[0]}), list("abcd"))
    for clip_id, entry in found.items():
        np.testing.assert_array_equal(entry.values, VECTORS[: 1 if clip_id == "d" else 3].astype("f4"), strict=True)


@both
def test_a_missing_or_unusable_array_says_why(save, tmp_path):
    arrays = {"nan": VECTORS * np.nan, "huge": VECTORS * 1e300, "empty": VECTORS[:0], "cube": np.ones((2, 2, 4))}
    found = read(save(tmp_path, arrays | {"text": np.array([b"a"]), "fine": VECTORS}), [*arrays, "text", "missing"])
    causes = ["NaN", "infinity", "no vectors", "(2, 2, 4)", "no vectors", "no array"]
    for entry, cause in zip(found.values(), causes, strict=True):
        assert (entry.facts["status"], entry.values.tolist()) == ("lost", [[0] * 4])
        assert cause in entry.facts["reason"]


@both
@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": VECTORS.T, "b": VECTORS, "c": VECTORS}, r"'a' has the shape \(4, 3\)"),
        ({"rgb/a": VECTORS, "flow/a": VECTORS}, "Several arrays"),
        ({}, "no arrays"),
    ],
)
def test_what_is_ambiguous_is_an_error(save, arrays, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(save(tmp_path, arrays), ["a"])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_and_broken_files_are_not_read(tmp_path):
    as_folder(tmp_path, {"a": np.array([Trap(tmp_path / "ran")]), "b": VECTORS, "c": VECTORS})
    (tmp_path / "b.npy").write_bytes((tmp_path / "b.npy").read_bytes()[:-8])
    (tmp_path / "d.npy").touch()
    assert [entry.facts["status"] for entry in read(tmp_path, list("abcd")).values()] == ["lost", "lost", "ok", "lost"]
    assert not (tmp_path / "ran").exists()
    with pytest.raises(UserError, match="neither a whole HDF5 file"):
        read(tmp_path / "c.npy", ["c"])


@given(st.sets(st.text(st.sampled_from("a/.%2Fé -"), min_size=1, max_size=4), min_size=1, max_size=6))
def test_avcaps_own_files_come_back(tmp_path_factory, clip_ids):
    path = tmp_path_factory.mktemp("own") / "a.h5"
    with create_store(path, {}) as file:
        for number, clip_id in enumerate(clip_ids):
            put(file, clip_id, Entry(VECTORS + number))
        put(file, "silent", Entry(np.zeros((1, 4)), {"status": "absent", "reason": "no track"}))
    *found, silent = read(path, [*clip_ids, "silent"], kind="audio").values()
    assert [entry.values[0, 0] for entry in found] == list(range(len(clip_ids)))
    assert silent.facts == {"status": "absent", "reason": "no track"}


def test_max_vectors_spreads(tmp_path):
    assert read(as_hdf5(tmp_path, {"a": VECTORS}), ["a"], max_vectors=1)["a"].values.tolist() == [[4, 5, 6, 7]]


@both
def test_a_changed_file_changes_the_identity(save, tmp_path):
    versions = ({"a": VECTORS}, {"a": np.ones((9, 4))})
    assert len({make_encoder("imported", {"path": save(tmp_path, x)}).weights_identity() for x in versions}) == 2


def test_missing_clips_are_reported_and_many_stop_the_run(capfd):
    encoder = make_encoder("imported", {"path": "a.h5"})
    report_missing({"x": "why"}, 5, encoder)
    assert "1 of 5 clips (x: why)" in capfd.readouterr().err
    with pytest.raises(UserError, match="max_missing"):
        report_missing({"x": "why"}, 4, encoder)


def test_it_cannot_describe_a_new_file():
    settings = make_encoder("imported", {"path": "a.h5", "kind": "audio"}).feature_settings("auto")
    with pytest.raises(UserError, match="made elsewhere"):
        encoder_from_features(settings).load(None)


def test_real_features(real_data):
    path = real_data / "msrvtt-mini/features/siglip2.h5"
    with h5py.File(path, locking=False) as file:
        found = read(path, list(file))
        assert all(np.array_equal(entry.values, file[clip_id]) for clip_id, entry in found.items())
