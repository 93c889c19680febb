"""What release 0.2.0 stored is made again only if it misread the file, for the encoder in question."""

import pytest
from builders import counting_video

from avcap.core.clips import Source
from avcap.core.fingerprints import identity
from avcap.encoders.catalog import make_encoder
from avcap.formats.store import Entry
from avcap.records.adoption import old_identity
from avcap.records.clips import ProbedClips, is_read_as_before, seen_by


@pytest.mark.parametrize(
    ("corrected", "kept"),
    [({}, {"vgg16", "xclip"}), ({"corrected": "aspect"}, {"vgg16"}), ({"corrected": "hdr"}, set())],
)
def test_a_new_probe_keeps_the_features_that_it_would_not_change(tmp_path, corrected, kept):
    source = Source(str(counting_video(tmp_path / "a.mp4", 3)))
    probed = ProbedClips({"a": source})
    assert probed.reuse("a", {"status": "ok", "source": old_identity(source)}) is None
    ((_, entry),) = probed.labelled([("a", Entry(None, {"status": "ok", **corrected}))])
    facts = {"source": identity(source)} | entry.facts
    assert {x for x in ("vgg16", "xclip") if seen_by(make_encoder(x, {}), facts) == old_identity(source)} == kept


@pytest.mark.parametrize(
    ("file", "encoder", "expected"),
    [
        ("msrvtt/clips/video7010.mp4", "vgg16", True),
        ("msrvtt/clips/video7010.mp4", "mfcc", True),
        ("media/mediabunny__sar_2x1.mp4", "vgg16", True),
        ("media/mediabunny__sar_2x1.mp4", "xclip", False),
        ("media/media3__hlg10-color-test.mp4", "vgg16", False),
    ],
)
def test_a_loose_file_is_decoded_to_find_out(real_data, file, encoder, expected):
    assert (real_data / file).exists()
    assert is_read_as_before(Source(str(real_data / file)), make_encoder(encoder, {})) == expected
