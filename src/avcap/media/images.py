"""Reading still and animated images with Pillow, which handles tiles, palettes and profiles better than FFmpeg."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
from av import VideoFrame
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from pillow_heif import register_heif_opener

from avcap.core.clips import Unavailable
from avcap.media.colour import HDR_TRANSFERS
from avcap.media.container import open_file
from avcap.media.findings import Findings
from avcap.media.pixels import MAX_PIXELS, TOO_LARGE, Display

register_heif_opener()

# Pillow's other readers are left out, since some of them mistake a video for an image.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "HEIF")
ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # in the others, further pictures are pages, previews or depth maps
# FFmpeg, which avcap 0.2.0 used, gives the same pixels for these (for JPEG, up to rounding): they are not "corrected".
PLAIN_FORMATS, PLAIN_MODES = ("PNG", "GIF", "BMP", "JPEG"), ("1", "L", "P", "RGB", "RGBA")
STILL_BRANDS = (b"heic", b"heix", b"mif1", b"avif")
MOTION_JPEG = (".mjpeg", ".mjpg")  # concatenated JPEGs; only the suffix tells them from a photo with a preview
HEADER_BYTES = 4096
SHORTEST_DELAY_MS, DEFAULT_DELAY_MS = 10, 100  # as in FFmpeg, a delay that is too short becomes the default


def open_image(path: Path) -> ImageFile | None:
    """The opened image, or None if the file's content is not an image."""
    if path.suffix.lower() in MOTION_JPEG:
        return None
    try:
        return Image.open(path, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise Unavailable("lost", TOO_LARGE) from error
    except UnidentifiedImageError as error:
        header = _header(path)
        if header[4:8] == b"ftyp" and header[8:12] in STILL_BRANDS:  # FFmpeg would show one tile of it
            raise Unavailable("lost", "the file cannot be decoded: it is a damaged HEIF or AVIF image") from error
        return None


def image_frames(
    image: ImageFile, findings: Findings, still_seconds: float
) -> Iterator[tuple[VideoFrame, float, float]]:
    """Each upright picture, with the seconds at which it begins and ends. An animation plays once."""
    is_timed = image.format == "GIF" or (image.format in ANIMATED and getattr(image, "is_animated", False))
    if image.format not in PLAIN_FORMATS or (is_timed and image.format != "GIF"):
        findings.corrections.add("image")
    tags = _hdr_tags(image)
    if not is_timed:
        yield _frame(image, tags, findings), 0, still_seconds
        return
    # An APNG may begin with a picture for programs that cannot animate it.
    first, elapsed_ms = int(bool(image.info.get("default_image"))), 0.0
    for index in count(first):
        try:
            image.seek(index)
            frame = _frame(image, tags, findings)
        except (EOFError, OSError, SyntaxError, ValueError, IndexError, RuntimeError) as error:
            if index == first:
                raise
            if not isinstance(error, EOFError):  # each frame is drawn over the last, so the later ones are lost too
                findings.add_damage()
            return
        stated = image.info.get("duration") or 0
        delay_ms = stated if stated > SHORTEST_DELAY_MS else DEFAULT_DELAY_MS
        if delay_ms != stated or getattr(image, "disposal_method", 0) > 1:  # decoders differ on these
            findings.corrections.add("image")
        yield frame, elapsed_ms / 1000, (elapsed_ms + delay_ms) / 1000
        elapsed_ms += delay_ms


def _frame(image: ImageFile, hdr_tags: tuple[int, int] | None, findings: Findings) -> VideoFrame:
    if image.width * image.height > MAX_PIXELS:
        raise Unavailable("lost", TOO_LARGE)
    has_high_bit_depth = any(";16" in str(tile.args) or ";15" in str(tile.args) for tile in image.tile)
    image.load()
    is_rotated = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    if is_rotated or has_high_bit_depth or image.mode not in PLAIN_MODES:
        findings.corrections.add("image")
    picture = _eight_bits(ImageOps.exif_transpose(image) if is_rotated else image)
    alpha = _in_mode(picture, "RGBA").getchannel("A") if picture.has_transparency_data else None
    profile = None if hdr_tags else image.info.get("icc_profile")
    colours = _in_srgb(picture, profile, findings) if profile else _in_mode(picture, "RGB")
    if alpha and alpha.getextrema() != (255, 255):
        findings.corrections.add("alpha")
        frame = VideoFrame.from_numpy_buffer(np.dstack([np.asarray(colours), np.asarray(alpha)]), "rgba")
        frame.opaque = Display(is_transparent=True)
    else:
        frame = VideoFrame.from_numpy_buffer(np.array(colours), "rgb24")
    if hdr_tags:
        findings.corrections.add("hdr")
        frame.color_primaries, frame.color_trc = hdr_tags
    return frame


def _in_mode(picture: Image.Image, mode: str) -> Image.Image:
    if picture.mode == "P" and picture.has_transparency_data:  # Pillow warns if these go straight to RGB
        picture = picture.convert("RGBA")
    return picture if picture.mode == mode else picture.convert(mode)


def _eight_bits(picture: Image.Image) -> Image.Image:
    """Scale 16-bit, 32-bit and floating-point greyscale to 8 bits. Pillow's own conversion would clip it at 255."""
    if picture.mode[0] not in "IF":
        return picture
    levels = np.nan_to_num(np.asarray(picture, np.float32))
    white = 65_535 if picture.mode.startswith("I;16") else max(1, levels.max())  # the others have no fixed range
    return Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _in_srgb(picture: Image.Image, profile: bytes, findings: Findings) -> Image.Image:
    """Convert from an ICC profile, such as a phone's Display P3 or a printer's CMYK. A broken profile is ignored."""
    with suppress(OSError, ImageCms.PyCMSError):
        stated = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in ImageCms.getProfileDescription(stated).lower():
            stored = picture if picture.mode in ("L", "CMYK") else _in_mode(picture, "RGB")
            if converted := ImageCms.profileToProfile(stored, stated, ImageCms.createProfile("sRGB"), outputMode="RGB"):
                findings.corrections.add("image")
                return converted
    return _in_mode(picture, "RGB")


def _hdr_tags(image: ImageFile) -> tuple[int, int] | None:
    """An HDR image's primaries and transfer function, or None. Pillow does not report them for AVIF or PNG."""
    path, tags = Path(str(image.filename)), (0, 0)
    if nclx := image.info.get("nclx_profile"):
        tags = nclx["color_primaries"], nclx["transfer_characteristics"]
    elif image.format == "AVIF":
        with open_file(path) as container:
            decoder = container.streams.video[0].codec_context
            tags = decoder.color_primaries, decoder.color_trc
    elif image.format == "PNG" and (chunk := re.search(rb"\x00{3}\x04cICP(..)", _header(path), re.DOTALL)):
        tags = chunk[1][0], chunk[1][1]
    return tags if tags[1] in HDR_TRANSFERS else None


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)
