"""Small files that would grow past any memory."""

import zipfile

import pytest

from avcap.core.errors import UserError
from avcap.formats.captions import read_captions
from avcap.settings.files import parse_yaml


def nested(template):
    lines = (f"k{n}: &k{n} " + template.format(", ".join([f"*k{n - 1}"] * 9)) for n in range(1, 7))
    return "\n".join(["k0: &k0 {a: b}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (nested("[{}]"), "aliases .* repeat over 200,000 values"),
        (nested("{{<<: [{}]}}"), "aliases .* repeat over 200,000 values"),
        ("systems: &all [mfcc, *all]", "aliases .* repeat over 200,000 values"),
        ("- " * 2000, "nested hundreds of levels"),
    ],
    ids=["lists", "merges", "cycle", "depth"],
)
def test_yaml_that_explodes_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_yaml(text, "config.yaml")


def test_ordinary_aliases_work():
    settings = parse_yaml("a: &small {cells: 8}\nb: *small\nc: {<<: *small, dropout: 0}", "config.yaml")
    assert settings == {"a": {"cells": "8"}, "b": {"cells": "8"}, "c": {"cells": "8", "dropout": "0"}}


def test_a_zip_that_inflates_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("captions.csv", "id,caption\n" + f"a,{'b' * 5000}\n" * 4100)
    with pytest.raises(UserError, match=r"inflates to 20,512,311 bytes.*unzip it"):
        read_captions(tmp_path / "a.zip")
