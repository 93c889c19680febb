import os
import resource

import h5py
import pytest
from builders import counting_video, tone
from projects import call
from scipy.io import wavfile

import avcap
from avcap.core.clips import Source
from avcap.records.adoption import old_identity


def test_ids_shapes_and_settings(tmp_path):
    for name, seconds in {"a/same.mp4": 1, "b/same.mp4": 1.9, "short.mp4": 0.1}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        counting_video(tmp_path / name, 1, sound=tone(seconds))
    files = ["a/same.mp4", "b/same.mp4", "short.mp4"]
    call(tmp_path, "avcap", "features", *files, "--encoder", "mfcc", "--set", "frames_per_vector=10", "-o", "out.h5")
    with h5py.File(tmp_path / "out.h5") as stored:
        shapes = {name: stored[name].shape for name in stored}
        assert shapes == {"a%2Fsame.mp4": (4, 130), "b%2Fsame.mp4": (8, 130), "short": (1, 130)}
        assert (stored.attrs["model"], stored.attrs["frames_per_vector"]) == ("mfcc", 10)
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b", "short.mp4", "out.h5"}


def test_a_bad_file_is_reported_and_the_rest_are_done(tmp_path):
    counting_video(tmp_path / "one.mp4", 1)
    counting_video(tmp_path / "long.mp4", 300)
    (tmp_path / "bad.mp4").write_text("not a video")
    files = ["long.mp4", "bad.mp4", "one.mp4"]
    printed = call(
        tmp_path, "avcap", "features", *files, "--encoder", "toy_encoders:Colour", "-o", "out.h5", fails=True
    )
    assert "bad: the file cannot be decoded" in printed
    with h5py.File(tmp_path / "out.h5") as stored:
        assert {i: (len(x), x.attrs["status"]) for i, x in stored.items()} == {
            "long": (19, "ok"),
            "bad": (1, "lost"),
            "one": (1, "ok"),
        }


def test_an_output_is_extended_but_nothing_is_overwritten(tmp_path):
    a, b = (counting_video(tmp_path / name, 2, sound=tone(1)) for name in ("a.mp4", "b.mp4"))
    output, original = tmp_path / "out.h5", a.read_bytes()
    avcap.features([a], "mfcc", output)
    avcap.features([a, b], "mfcc", output)
    for files, encoder, target in [([a], "mfcc", output), ([a, b], "boaw", output), ([a], "mfcc", a)]:
        with pytest.raises(avcap.UserError, match="exists"):
            avcap.features(files, encoder, target)
    assert a.read_bytes() == original
    with h5py.File(output) as stored:
        assert set(stored) == {"a", "b"}


def recording(path, seconds):
    path.parent.mkdir(exist_ok=True)
    wavfile.write(path, 16_000, tone(seconds).astype("float32"))
    return path


@pytest.mark.parametrize("is_of_last_release", [False, True])
def test_another_file_of_the_same_name_replaces_nothing(tmp_path, is_of_last_release):
    def vectors():
        with h5py.File(output, "r+") as stored:
            if is_of_last_release:
                del stored["take"].attrs["file"], stored["take"].attrs["identity"]
                stored["take"].attrs["source"] = old_identity(Source(os.path.relpath(tmp_path / "monday/take.wav")))
            return len(stored["take"])

    output = tmp_path / "f.h5"
    for seconds in (1, 2):
        avcap.features([recording(tmp_path / "monday/take.wav", seconds)], "mfcc", output)
        assert vectors() == 2 * seconds
    tuesday, before = recording(tmp_path / "tuesday/take.wav", 3), output.read_bytes()
    with pytest.raises(avcap.UserError, match=r"features of other files: 'take'.*--overwrite"):
        avcap.features([tuesday], "mfcc", output)
    assert output.read_bytes() == before
    avcap.features([tuesday], "mfcc", output, overwrite=True)
    assert vectors() == 6


def test_the_same_name_from_another_working_folder_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(recording(tmp_path / "monday/take.wav", 1).parent)
    avcap.features(["take.wav"], "mfcc", "../f.h5")
    monkeypatch.chdir(recording(tmp_path / "tuesday/take.wav", 2).parent)
    with pytest.raises(avcap.UserError, match="features of other files"):
        avcap.features(["take.wav"], "mfcc", "../f.h5")
    assert avcap.features(["../monday/take.wav"], "mfcc", "../f.h5") == {}


def test_neither_a_dash_nor_an_input_is_an_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    take = recording(tmp_path / "take.wav", 1)
    for output, message in [("-", "cannot be printed"), ("take.wav", "one of the inputs")]:
        with pytest.raises(avcap.UserError, match=message):
            avcap.features([take], "mfcc", output, overwrite=True)
    assert list(tmp_path.iterdir()) == [take]


def test_a_full_disk_is_one_line(tmp_path):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    files = [recording(tmp_path / f"{number}.wav", 3).name for number in range(8)]
    arguments = ["features", *files, "--encoder", "mfcc", "-o", "f.h5"]
    [line] = call(tmp_path, "avcap", *arguments, fails=True, preexec_fn=allow_only_small_files).splitlines()
    assert line.startswith("avcap: There is no room to write ")
    assert not (tmp_path / "f.h5").exists()
