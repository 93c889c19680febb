"""Frames that are wanted are the same, whatever is skipped around them."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.clips import Source, Unavailable
from avcap.media.frames import read_frames


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """With B-frames, at a rate that varies."""
    paths = [tmp_path_factory.mktemp("skipping") / name for name in ("a.mp4", "a.mkv")]
    for path in paths:
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", 60, {"x264-params": "bframes=3:b-adapt=0:keyint=30:scenecut=0"})
            stream.codec_context.width = stream.codec_context.height = 32
            for number, stamp in enumerate(np.random.default_rng(0).integers(1, 5, 100).cumsum().tolist()):
                frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 2 * number, np.uint8), "rgb24")
                frame.pts = stamp
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return paths


def wanted_frames(source, is_wanted, skips):
    frames = enumerate(read_frames(source, is_wanted if skips else None))
    return [(frame.pts, frame.to_ndarray(format="gray").tobytes()) if is_wanted(at) else None for at, frame in frames]


@given(st.integers(0, 1), st.sets(st.integers(0, 100)), st.none() | st.floats(0, 3), st.none() | st.floats(3.1, 5))
def test_skipping_changes_no_wanted_frame(videos, which, wanted, start, end):
    source = Source(str(videos[which]), start=start, end=end)
    assert wanted_frames(source, wanted.__contains__, True) == wanted_frames(source, wanted.__contains__, False)


def test_frames_are_skipped(videos):
    few, all_ = ({frame.pts for frame in read_frames(Source(str(videos[0])), x)} for x in (lambda _: False, None))
    assert len(few) < 0.75 * len(all_)


def test_skipping_changes_no_wanted_frame_of_real_files(real_data):
    compared = 0
    for path in real_data.glob("media/*.m[pok][4v]"):
        source, is_wanted = Source(str(path), end=3), lambda at: at % 5 == 1
        try:
            expected = wanted_frames(source, is_wanted, False)
        except Unavailable:
            continue
        assert wanted_frames(source, is_wanted, True) == expected, path.name
        compared += 1
    assert compared > 10
