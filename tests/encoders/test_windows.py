import pytest
from builders import counting_video, frame_number

from avcap.core.clips import Source
from avcap.encoders.catalog import make_encoder
from avcap.encoders.windows import read_windows
from avcap.media.pixels import Pixels


@pytest.mark.parametrize("is_counted", [False, True])
@pytest.mark.parametrize(
    ("name", "settings", "frames", "expected"),
    [
        ("vgg16", {}, 40, [[0], [16], [32]]),
        ("vgg16", {}, 1, [[0]]),
        ("vgg16", {"max_vectors": 2}, 128, [[32], [96]]),
        ("vgg16", {"max_vectors": 8}, 20, [[0], [16]]),
        ("c3d", {}, 47, [list(range(16)), list(range(16, 32))]),
        ("c3d", {}, 4, [[0] * 4 + [1] * 4 + [2] * 4 + [3] * 4]),
        ("xclip", {}, 200, [list(range(8, 128, 16)), list(range(72, 192, 16))]),
        ("xclip", {}, 48, [list(range(3, 48, 6))]),
    ],
)
def test_the_frames_of_each_window(tmp_path, name, settings, frames, expected, is_counted):
    source, pixels = Source(str(counting_video(tmp_path / "a.mp4", frames))), Pixels()
    windows = read_windows(
        source, make_encoder(name, settings), lambda f: frame_number(pixels(f)), frames if is_counted else None
    )
    assert list(windows) == expected
