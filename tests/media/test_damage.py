"""Whatever was done to a file, it ends as features or as a status with a reason, and its neighbours are done."""

import io
import time
import tracemalloc

import numpy as np
import pytest
from builders import tone
from hypothesis import given, settings
from hypothesis import strategies as st
from media_files import CARD, encoded, written
from PIL import Image

from avcap.captioning.scenes import find_bounds
from avcap.captioning.settings import Cutting
from avcap.core.clips import Source, Unavailable
from avcap.encoders.catalog import make_encoder
from avcap.encoders.extract import audio_features, visual_features
from avcap.media.audio import read_audio
from avcap.media.pixels import Pixels
from avcap.settings.hardware import Hardware

KINDS = [
    ("mp4", "libx264", "aac"),
    ("matroska", "libx264", "flac"),
    ("webm", "libvpx", "libopus"),
    ("mpegts", "mpeg2video", "mp2"),
    ("vob", "mpeg2video", "mp2"),
    ("avi", "mpeg4", "pcm_s16le"),
    ("flv", "flv", "aac"),
    ("mp3", None, "libmp3lame"),
    ("ogg", None, "libopus"),
    ("wav", None, "pcm_f32le"),
]
IMAGES = ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "HEIF", "AVIF"]
MAX_SECONDS, MAX_BYTES = 20, 200 << 20  # of processor time, and of Python's and NumPy's memory

which = st.integers(0, len(KINDS) + len(IMAGES) - 1)
share = st.integers(0, 1000).map(lambda thousandths: thousandths / 1000)
harm = st.tuples(
    st.sampled_from(["overwrite", "cut", "drop", "join"]), share, st.binary(min_size=1, max_size=200), which
)


@pytest.fixture(scope="module")
def originals():
    pictures, sound = [np.roll(CARD, 4 * i, axis=1) for i in range(24)], [(0, np.stack([tone(1), tone(1, 600)]))]
    contents = [encoded(form, video, pictures, audio, sound) for form, video, audio in KINDS]
    for form in IMAGES:
        more = {} if form == "JPEG" else {"save_all": True, "append_images": [Image.fromarray(pictures[1])]}
        Image.fromarray(CARD).save(buffer := io.BytesIO(), form, **more)
        contents.append(buffer.getvalue())
    return contents


@pytest.fixture(scope="module")
def extract(tmp_path_factory, originals):
    """The entries of both modalities for some bytes that lie between two good files."""
    folder, hardware = tmp_path_factory.mktemp("damage"), Hardware(device="cpu", threads=1)
    good = Source(str(written(folder / "good", originals[5])))
    visual, audio = make_encoder("toy_encoders:Colour", {"max_vectors": 4}), make_encoder("mfcc", {})

    def run(content, **span):
        sources = {"a": good, "bad": Source(str(written(folder / "bad", content)), **span), "z": good}
        seen = dict(visual_features(list(sources), visual, sources.__getitem__, hardware))
        return (
            sources["bad"],
            seen,
            dict(audio_features(list(sources), audio, lambda i: read_audio(sources[i]), hardware)),
        )

    run(originals[0])  # imports and tables are not a file's cost
    return run


@pytest.mark.filterwarnings("ignore::UserWarning:PIL", "ignore::PIL.Image.DecompressionBombWarning")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(which, st.lists(harm, min_size=1, max_size=3), st.sampled_from([{}, {"start": 1.25, "end": 2}]))
def test_a_harmed_file_ends_well(originals, extract, first, harms, span):
    content = originals[first]
    for how, place, noise, other in harms:
        at = int(place * len(content))
        rest = {
            "overwrite": noise + content[at + len(noise) :],
            "cut": b"",
            "drop": content[at + len(noise) :],
            "join": content[at:] + originals[other if other % 2 else first],
        }
        content = content[:at] + rest[how]
    began = time.process_time()
    tracemalloc.start()
    try:
        source, *modalities = extract(content, **span)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    for entries in modalities:
        assert entries["a"].facts["status"] == entries["z"].facts["status"] == "ok"
        np.testing.assert_allclose(entries["a"].values, entries["z"].values, atol=1e-5)
        assert np.isfinite(entries["bad"].values).all()
        assert entries["bad"].facts["status"] == "ok" or entries["bad"].facts["reason"]
    try:
        bounds = find_bounds(source, Cutting(), True, lambda _: None)
        assert bounds == sorted(set(bounds))
    except Unavailable as cause:
        assert cause.reason
    assert time.process_time() - began < MAX_SECONDS
    assert peak < MAX_BYTES


def test_an_error_of_any_type_loses_one_clip(originals, extract, monkeypatch):
    convert = Pixels.__call__

    def failing(self, frame):
        return 1 / 0 if frame.format.name == "rgb24" else convert(self, frame)

    monkeypatch.setattr(Pixels, "__call__", failing)
    _, seen, _ = extract(originals[len(KINDS)])
    assert [entry.facts["status"] for entry in seen.values()] == ["ok", "lost", "ok"]
    assert "ZeroDivisionError" in seen["bad"].facts["reason"]
