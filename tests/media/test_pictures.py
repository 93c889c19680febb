"""A network gets the picture that a player shows."""

from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
from media_files import CARD, COLOURS, encoded, ffmpeg, patches, shown, written
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from avcap.core.clips import Source, Unavailable
from avcap.media.audio import read_audio
from avcap.media.pixels import Pixels
from avcap.media.probe import probe_frames

TO_HDR = "zscale=pin=bt709:tin=bt709:min=gbr:rin=full:p=bt2020:t={}:m={}:r=limited:npl=203,format=yuv444p10le"


def saturation(colours):
    return 1 - colours.min(axis=-1) / colours.max(axis=-1)


def from_card(tmp_path, name, *arguments):
    Image.fromarray(CARD).save(tmp_path / "card.png")
    ffmpeg("-i", tmp_path / "card.png", *arguments, tmp_path / name)
    return tmp_path / name


@pytest.mark.parametrize(
    ("transfer", "matrix"), [("arib-std-b67", "bt2020nc"), ("smpte2084", "bt2020nc"), ("smpte2084", "ictcp")]
)
def test_hdr_has_the_colours_of_the_card_it_was_made_from(tmp_path, transfer, matrix):
    tags = "-color_trc", transfer, "-color_primaries", "bt2020", "-colorspace", matrix
    path = from_card(tmp_path, "a.mkv", "-vf", "format=gbrp," + TO_HDR.format(transfer, matrix), *tags, "-c:v", "ffv1")
    pictures, findings = shown(path)
    assert abs(saturation(patches(pictures[0])) - saturation(COLOURS)).max() < 0.03
    assert abs(patches(pictures[0]) - COLOURS).max() < 15
    assert "hdr" in findings.corrections


@pytest.mark.parametrize("transfer", [16, 18])
def test_brighter_hdr_stays_brighter_and_large_hdr_is_scaled_first(transfer):
    ramp = np.linspace(0, 255, 1920).astype(np.uint8)[None, :, None].repeat(1080, 0).repeat(3, 2)
    frame = av.VideoFrame.from_ndarray(ramp, "rgb24")
    frame.color_trc = transfer
    pixels = Pixels()(frame)
    assert pixels.shape == (540, 960, 3)
    assert (np.diff(pixels[0, :, 1].astype(int)) >= 0).all()
    assert pixels[0, 0, 1] == 0
    assert pixels[0, -1, 1] > 245
    assert Pixels(shrinks_hdr=False)(frame).shape == ramp.shape


def test_an_hdr_still_is_tone_mapped(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([9, 16, 0, 1]))
    white = Image.new("RGB", (64, 64), (148, 148, 148))  # 203 nits in PQ
    white.save(tmp_path / "a.png", pnginfo=chunks)
    pillow_heif.from_pillow(white).save(tmp_path / "a.heic", color_primaries=9, transfer_characteristics=16)
    for name in "a.png", "a.heic":
        assert abs(patches(shown(tmp_path / name)[0][0]) - 226).max() < 4


def test_ycgco_has_its_true_colours(tmp_path):
    convert = "format=gbrp,zscale=min=gbr:rin=full:m=ycgco:r=limited,format=yuv444p"
    pictures, findings = shown(from_card(tmp_path, "a.mkv", "-vf", convert, "-colorspace", "ycgco", "-c:v", "ffv1"))
    assert abs(patches(pictures[0]) - COLOURS).max() <= 3
    assert findings.corrections == {"matrix"}


@pytest.mark.parametrize("matrix", range(18))
def test_grey_is_grey_in_every_matrix(matrix):
    frame = av.VideoFrame.from_ndarray(np.full((3, 16, 16), 128, np.uint8), "yuv444p")
    frame.colorspace = matrix
    pixels = Pixels()(frame)
    assert pixels.min() >= 126
    assert np.ptp(pixels) <= 2


def drawing(colour):
    """A half-clear band and a solid one, over colours that are hidden."""
    alpha = np.repeat([0, 0, 128, 255, 255, 0], 16).astype(np.uint8)[None].repeat(64, 0)
    return np.dstack([np.where(alpha[..., None], np.uint8(colour), CARD), alpha])


def on_ground(rgba, level):
    ground = Image.new("RGBA", (96, 64), (level, level, level, 255))
    return np.array(Image.alpha_composite(ground, Image.fromarray(rgba)).convert("RGB"), int)


@pytest.mark.parametrize(("colour", "ground"), [(0, 255), (255, 128)])
@pytest.mark.parametrize("suffix", ["png", "webp", "tiff", "avif"])
def test_a_clear_still_is_shown_on_a_ground_that_does_not_hide_it(tmp_path, suffix, colour, ground):
    Image.fromarray(drawing(colour)).save(path := tmp_path / f"a.{suffix}")
    (picture,), findings = shown(path)
    assert abs(picture - on_ground(drawing(colour), ground)).mean() < 2
    assert "alpha" in findings.corrections


@pytest.mark.parametrize(
    ("form", "codec", "pix_fmt"),
    [("webm", "libvpx-vp9", "yuva420p"), ("mov", "qtrle", "argb"), ("mov", "prores_ks", "yuva444p10le")],
)
def test_a_clear_video_is_shown_on_white(tmp_path, form, codec, pix_fmt):
    pictures, findings = shown(written(tmp_path / "a", encoded(form, codec, [drawing(0)] * 3, pix_fmt=pix_fmt)))
    assert len(pictures) == 3
    assert abs(pictures[-1] - on_ground(drawing(0), 255)).mean() < 2
    assert findings.corrections == {"alpha"}


def test_the_padding_in_an_avi_is_no_alpha(tmp_path):
    padded = np.dstack([CARD, np.zeros((64, 96), np.uint8)])
    (picture,), _ = shown(written(tmp_path / "a.avi", encoded("avi", "rawvideo", [padded], pix_fmt="bgra")))
    assert (picture == CARD).all()


@pytest.mark.parametrize("name", ["a.heic", "a.jpg", "a.mp4"])
def test_a_tiled_photo_is_whole_whatever_its_suffix(tmp_path, name):
    pillow_heif.from_pillow(Image.fromarray(CARD.repeat(2, 0).repeat(2, 1))).save(tmp_path / name, tile_size=64)
    assert b"grid" in (tmp_path / name).read_bytes()
    (picture,), _ = shown(tmp_path / name)
    assert picture.shape == (128, 192, 3)
    assert abs(patches(picture) - COLOURS).max() < 8
    with pytest.raises(Unavailable, match="absent"):
        read_audio(Source(str(tmp_path / name)))


@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
def test_a_photo_is_turned_upright(tmp_path, suffix, orientation):
    photo = Image.fromarray(CARD)
    photo.getexif()[0x0112] = orientation
    photo.save(tmp_path / f"a.{suffix}", exif=photo.getexif().tobytes())
    (picture,), _ = shown(tmp_path / f"a.{suffix}")
    expected = np.array(ImageOps.exif_transpose(photo))
    assert picture.shape == expected.shape
    assert abs(patches(picture) - patches(expected)).max() < 12


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_an_animation_keeps_its_timing(tmp_path, suffix):
    first, *others = (Image.new("RGB", (32, 32), (level,) * 3) for level in (0, 100, 200))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=others, duration=[250, 500, 250])
    assert [round(picture.mean() / 100) for picture in shown(path)[0]] == [0] * 6 + [1] * 12 + [2] * 6
    assert [round(picture.mean() / 100) for picture in shown(path, start=0.5)[0]] == [1] * 6 + [2] * 6


def test_deep_grey_is_scaled_and_a_profile_is_applied(tmp_path):
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save(tmp_path / "deep.png")
    assert (shown(tmp_path / "deep.png")[0][0] == 100).all()
    # sRGB's profile under another name, with its red and blue primaries exchanged.
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for old, new in (b"rXYZ", b"tXYZ"), (b"bXYZ", b"rXYZ"), (b"tXYZ", b"bXYZ"), (b"\0s\0R", b"\0x\0R"):
        profile = profile.replace(old, new)
    Image.fromarray(CARD).save(tmp_path / "odd.png", icc_profile=profile)
    assert abs(patches(shown(tmp_path / "odd.png")[0][0]) - COLOURS[..., ::-1]).max() <= 2


@pytest.mark.parametrize(("form", "codec"), [("mp4", "libx264"), ("matroska", "libx264"), ("mpegts", "mpeg2video")])
def test_the_display_aspect_ratio_is_applied(tmp_path, form, codec):
    path = written(tmp_path / "a", encoded(form, codec, [CARD] * 6, sample_aspect_ratio=Fraction(32, 27)))
    pictures, findings = shown(path)
    assert pictures[0].shape == (64, 114, 3)  # 16:9
    assert findings.corrections == {"aspect"}


def test_ordinary_files_carry_no_correction(tmp_path):
    Image.fromarray(CARD).convert("RGBA").save(tmp_path / "a.png")
    Image.fromarray(CARD).save(tmp_path / "a.gif", duration=100)
    written(tmp_path / "a.mp4", encoded("mp4", "libx264", [CARD] * 2, sample_aspect_ratio=Fraction(399, 400)))
    for path in tmp_path.iterdir():
        assert probe_frames(Source(str(path)), keep_all=False).facts.keys() == {"status", "frames", "at"}
        with av.open(str(path)) as container:
            assert (shown(path)[0][0] == next(container.decode(video=0)).to_ndarray(format="rgb24")).all()
