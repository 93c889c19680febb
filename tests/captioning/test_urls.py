from pathlib import Path

import pytest
from loopback import FileServer, Status
from projects import read_rows

from avcap.captioning import urls
from avcap.captioning.files import gather
from avcap.core.cache import cache_folder


@pytest.fixture
def server(videos, monkeypatch):
    monkeypatch.setattr(urls, "BACKOFF_SECONDS", 0)
    with FileServer("videos") as own:
        yield own


def test_a_url_is_captioned_as_its_file_and_fetched_once(caption, videos, server):
    addresses = [server.url(name) for name in ("0.mp4", "gone.mp4", "1.mp4")]
    server.script("1.mp4", Status(429))
    done = caption([videos[2], *addresses], output="out.csv")
    assert list(done.problems) == [addresses[1]]
    assert "404" in done.problems[addresses[1]]
    expected = {row.id: row.caption for row in caption(videos[:3]).captions}
    rows = read_rows(Path("out.csv"))
    assert {row["id"]: row["caption"] for row in rows} == expected
    assert [row["path"] for row in rows] == ["videos/2.mp4", addresses[0], addresses[2]]
    assert not list(cache_folder().glob("caption-*"))

    server.requests.clear()
    caption([videos[2], *addresses], output="out.csv")
    assert {request.name for request in server.requests} == {"gone.mp4"}
    assert read_rows(Path("out.csv")) == rows


def test_a_url_s_text_file_goes_in_the_current_folder(caption, server):
    [row] = caption(server.url("3.mp4"), format="txt").captions
    assert Path("3.txt").read_text() == f"{row.caption}\n"


def test_ids_are_readable_distinct_and_safe(videos):
    paths = ["watch?v=-4ws_B&t=3", "a/My%20talk.mp4?sig=1", "0.mp4", "x/b.mp4", "y/B.mov", "watch?v=../../etc", ""]
    files = urls.url_files([f"http://127.0.0.1/{path}" for path in paths], gather(videos))
    stems = ["-4ws_B", "My_talk", "0-", "b-", "B-", "_.._etc", "127.0.0.1"]
    assert [file.id[:2] if len(file.id) == 10 else file.id for file in files] == stems
