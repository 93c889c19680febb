import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2.functional import center_crop, resize

from avcap.encoders.pixels import resizer

sides = st.integers(2, 40)


@given(sides, sides, sides | st.tuples(sides, sides), st.tuples(sides, sides), st.sampled_from(["bilinear", "bicubic"]))
def test_resizing_is_torchvisions(height, width, size, crop, mode):
    frame = torch.randint(256, (height, width, 3), dtype=torch.uint8).permute(2, 0, 1)
    expected = center_crop(resize(frame, size, InterpolationMode(mode), antialias=True), crop)
    assert (resizer(size, crop, mode)(frame).int() - expected).abs().max() <= 1
