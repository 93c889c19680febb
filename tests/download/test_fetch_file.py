import gzip
import hashlib
import io
import random
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from loopback import Cut, Part, Status

from avcap.core.clips import Clip, Source
from avcap.core.errors import UserError
from avcap.download.archives import unpack_archive
from avcap.download.documents import read_location
from avcap.download.files import read_file
from avcap.download.receipts import read_receipts
from avcap.formats.captions import parse_annotations
from avcap.settings.dataset import DatasetSettings, DownloadSettings
from avcap.stages import download as stage

BODY = random.Random(0).randbytes(500_000)


@pytest.fixture
def fetch(server, tmp_path):
    (server.folder / "a.bin").write_bytes(BODY)

    def fetch(name="a.bin", sha256=None, retries=2):
        settings = DownloadSettings(retries=retries, backoff_seconds=0)
        return read_file(server.url(name), Path, sha256=sha256, folder=tmp_path / "cache", settings=settings)

    return fetch


def test_jobs_that_ask_at_once_share_one_fetch(server, fetch):
    with ThreadPoolExecutor(4) as pool:
        [path] = set(pool.map(fetch, ["a.bin"] * 4))
    assert fetch() == path and path.read_bytes() == BODY
    assert len(server.requests) == 1


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_connection_is_resumed(server, fetch, ranges):
    server.ranges = ranges
    server.script("a.bin", Status(429), Cut(200_000))
    assert fetch(sha256=hashlib.sha256(BODY).hexdigest()).read_bytes() == BODY
    assert int(server.requests[-1].headers["Range"][6:-1]) > 100_000


def test_a_file_that_changed_is_not_joined_to_its_old_half(server, fetch):
    server.script("a.bin", Cut(200_000))
    with pytest.raises(UserError, match="connection failed"):
        fetch(retries=0)
    (server.folder / "a.bin").write_bytes(BODY[::-1])
    assert fetch().read_bytes() == BODY[::-1]


@pytest.mark.parametrize(
    ("name", "sha256", "message"),
    [("a.bin", "0" * 64, "checksum"), ("none.bin", None, "404"), ("login.html", None, "web page")],
)
def test_a_wrong_file_is_refused_and_not_kept(server, fetch, tmp_path, name, sha256, message):
    (server.folder / "login.html").write_text("<html>")
    with pytest.raises(UserError, match=message):
        fetch(name, sha256)
    assert all(path.suffix == ".lock" for path in (tmp_path / "cache").iterdir())


@pytest.mark.parametrize("status", [200, 202, 204, 300, 302, 304])
def test_a_reply_without_the_file_is_not_kept(server, fetch, status):
    server.always("a.bin", Status(status))
    with pytest.raises(UserError, match="empty file" if status == 200 else f"HTTP {status}"):
        fetch()
    server.script("a.bin")
    assert fetch().read_bytes() == BODY


def test_a_file_that_comes_in_parts_is_put_together(server, fetch):
    server.always("a.bin", Part(150_000))
    assert fetch().read_bytes() == BODY
    assert len(server.requests) == 4


def test_bad_annotations_are_named_and_fetched_again(server, tmp_path, monkeypatch):
    monkeypatch.setenv("AVCAP_CACHE", str(tmp_path / "cache"))
    (server.folder / "c.json").write_text('{"a": ["a dog"')
    with pytest.raises(UserError, match=r"cache/\w+-c.json, line 1: not valid JSON"):
        read_location(server.url("c.json"), parse_annotations)
    (server.folder / "c.json").write_text('{"a": ["a dog"]}')
    for _ in range(2):
        assert read_location(server.url("c.json"), parse_annotations).captions == {"a": ["a dog"]}
    assert len(server.requests) == 2


def test_bad_weights_are_named_and_fetched_again(server, tmp_path, monkeypatch):
    from avcap.encoders.c3d import PUBLIC
    from avcap.encoders.weight_files import read_weights

    def weights(name):
        return read_weights({"w": [1]}, server.url(name), lambda path: {"w": [float(path.read_text())]}, "")

    monkeypatch.setenv("AVCAP_CACHE", str(tmp_path / "cache"))
    own, public = "model-20240501.pth", PUBLIC.rpartition("/")[2]
    (server.folder / own).write_text("broken")
    with pytest.raises(UserError, match=r"its copy is .*cache/\w+-model"):
        weights(own)
    for name in (own, public):
        (server.folder / name).write_text("7")
    assert weights(own)["w"] == 7
    with pytest.raises(UserError, match="not the expected dcc47ddc"):
        weights(public)


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
            for name, content in files.items():
                info = tarfile.TarInfo(name)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return path


def unpack(archive, *ids):
    receipt = archive.with_name("receipt.json")
    unpack_archive(archive, [Source(name, "archive") for name in ids], archive.with_name("out"), receipt)
    outcomes = read_receipts([receipt]).items()
    return {source.location: got if isinstance(got, str) else Path(got.location) for source, got in outcomes}


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_only_wanted_clips_are_unpacked_and_only_inside_the_folder(tmp_path, name):
    files = {"./c/-a_1_2.avi": b"1", "c/café.mp4": b"2", "c/spare.mp4": b"3", "../up.mp4": b"4", "c/._café.mp4": b"5"}
    ids = ("-a_1_2", "café", "up")
    got = unpack(pack(tmp_path / name, files), *ids)
    assert (got["-a_1_2"].read_bytes(), got["café"].read_bytes(), got["up"]) == (b"1", b"2", "not in the archive")
    assert {path.name for path in tmp_path.iterdir()} == {name, "out", "receipt.json"}
    assert len(list((tmp_path / "out").iterdir())) == 2

    written = got["café"].stat().st_mtime_ns
    again = unpack(pack(tmp_path / name, files | {"./c/-a_1_2.avi": b"new"}), *ids)
    assert again["café"].stat().st_mtime_ns == written
    assert again["-a_1_2"].read_bytes() == b"new"


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_a_truncated_archive_is_refused(tmp_path, name):
    archive = pack(tmp_path / name, {"a.mp4": BODY, "b.mp4": BODY})
    archive.write_bytes(archive.read_bytes()[:700_000])
    with pytest.raises(UserError, match="not a whole"):
        unpack(archive, "a", "b")


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("tail", [b"", b"b.mp4", b"noise" * 300], ids=["nothing", "half a header", "noise"])
def test_a_tar_cut_between_members_is_refused(tmp_path, tail, compress):
    archive = pack(tmp_path / "a.tar", {"a.mp4": b"1", "b.mp4": b"2"})
    archive.write_bytes(compress(archive.read_bytes()[:1024] + tail))
    with pytest.raises(UserError, match="breaks off between two files"):
        unpack(archive, "a", "b")


def test_a_cut_archive_is_fetched_again_and_its_clips_are_compared(server, tmp_path):
    def run(*splits):
        sources = [Source(name, "archive") for name in "ab"]
        clips = [Clip(own.location, own, own, split) for own, split in zip(sources, splits, strict=True)]
        dataset = DatasetSettings(media=server.url("a.tar"))
        stage.unpack(dataset, sources, tmp_path / "media", tmp_path / "receipt.json", DownloadSettings())
        stage.check_fetched_clips(clips, [tmp_path / "receipt.json"])
        return [Path(copy.location).read_bytes() for copy in read_receipts([tmp_path / "receipt.json"]).values()]

    whole = pack(server.folder / "a.tar", {"a.mp4": b"1", "b.mp4": b"1"}).read_bytes()
    (server.folder / "a.tar").write_bytes(whole[:1024])
    with pytest.raises(UserError, match=r"media/\w+-a.tar is not a whole"):
        run("train", "train")
    (server.folder / "a.tar").write_bytes(whole)
    assert run("train", "train") == [b"1", b"1"]
    with pytest.raises(UserError, match=r"Identical clips.*leave_out: 'a'"):
        run("train", "test")
    assert len(server.requests) == 2


def test_a_damaged_member_costs_that_clip_alone(tmp_path):
    archive = pack(tmp_path / "a.zip", {"a.mp4": b"first clip", "b.mp4": b"second"})
    archive.write_bytes(archive.read_bytes().replace(b"first", b"worst"))
    got = unpack(archive, "a", "b")
    assert "damaged" in got["a"] and got["b"].read_bytes() == b"second"
