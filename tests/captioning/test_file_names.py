"""Any name that the file system allows works, and gives the id that a user expects."""

import csv
import os
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from media_files import CARD, encoded, written

import avcap
from avcap.captioning.files import gather
from avcap.core.file_names import fitted
from avcap.datasets.load import load_dataset
from avcap.formats.media_names import find_media, name_media
from avcap.formats.store import Store
from avcap.media.probe import probe_frames
from avcap.settings.dataset import DatasetSettings

any_bytes = st.binary(min_size=1, max_size=20) | st.text(min_size=1, max_size=20).map(str.encode)
# A leading dot hides a file from a scan.
stems = st.builds(lambda part, times: (part * times)[:252], any_bytes, st.sampled_from([1, 252])).filter(
    lambda stem: not {*stem} & {*b"/\0"} and not stem.startswith(b".")
)


@settings(max_examples=15, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(stem=stems)
@example(stem=b"a" * 252)
@example(stem="語".encode() * 84)
@example(stem=b"caf\xe9")
@example(stem=b"-100%d 'a',\n#b:c\\.mp4")
@example(stem=b" a\r ")
def test_any_name_works_in_each_verb_and_in_a_data_set(tmp_path, make_model, stem):
    folder, expected = Path(tempfile.mkdtemp(dir=tmp_path)), stem.decode(errors="backslashreplace")
    (clips := folder / "clips").mkdir()
    file = written(clips / os.fsdecode(stem + b".ts"), encoded("mpegts", "mpeg2video", [CARD] * 6))
    model = tmp_path / "model" if (tmp_path / "model").exists() else make_model()

    assert avcap.features([file], "toy_encoders:Colour", folder / "a.h5", threads=1) == {}
    with Store(folder / "a.h5") as store:
        assert list(store) == [expected]
    for paths in file, clips:
        done = avcap.caption(paths, model, folder / "out", format="srt", trust_code=True, threads=1)
        assert [row.id for row in done.captions] == [expected]
    (subtitles,) = (name for name in os.listdir(os.fsencode(folder / "out")) if name.endswith(b".srt"))  # noqa: PTH208
    assert (
        subtitles == stem + b".srt"
        if len(stem) < 252
        else subtitles.startswith(stem[:1].decode(errors="ignore").encode())
    )

    if not (in_table := " ".join(expected.split())):  # a blank cell names no clip
        return
    for number, other in enumerate(["other-one", "other-two"]):
        written(clips / f"{other}.ts", encoded("mpegts", "mpeg2video", [CARD // (number + 2)] * 6))
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as table:
        rows = zip([in_table, "other-one", "other-two"], "abc", ["train", "val", "test"], strict=True)
        csv.writer(table).writerows([["id", "caption", "split"], *rows])
    dataset = load_dataset(DatasetSettings(clips=str(clips), captions=[str(folder / "captions.csv")]))
    (clip,) = (clip for clip in dataset.clips if clip.id == expected)
    assert probe_frames(clip.video, keep_all=False).facts["frames"] == 6


def test_an_output_may_have_the_longest_name(tmp_path, make_model, make_video):
    video, stem = make_video("a.mp4"), "n" * 251
    assert avcap.features([video], "toy_encoders:Colour", f"{stem}n.h5", threads=1) == {}
    avcap.caption(video, make_model(), f"{stem}.csv", trust_code=True, threads=1)
    assert (tmp_path / f"{stem}.csv").read_text().startswith("id,caption")


@given(st.sets(stems, min_size=2, max_size=5))
def test_names_that_are_shortened_stay_distinct(names):
    names = {name.ljust(252, b"a") for name in names} | {b"a" * 251 + end for end in (b"a", b"b")}
    short = {os.fsencode(fitted(os.fsdecode(name), ".vtt")) for name in names}
    assert len(short) == len(names)
    assert max(map(len, short)) <= 255


@given(st.sets(st.from_regex(r"(b/)?a(\.mp4|\.mkv){1,3}", fullmatch=True)))
def test_no_video_takes_the_id_of_another(paths):
    assert sorted(name_media(list(paths)).values()) == sorted(paths)


def test_a_scan_takes_what_can_be_read_and_counts_the_rest(tmp_path, capsys):
    for name in "a.heic", "b.AVIF", "c.vob", "d.txt", "e.TXT", "f.cr2", "README", ".hidden":
        (tmp_path / name).touch()
    assert list(find_media(tmp_path)) == [file.id for file in gather([tmp_path])] == ["a", "b", "c"]
    assert capsys.readouterr().err.endswith(
        f"4 files in {tmp_path} with no media suffix: 2 .txt, 1 .cr2, 1 without any.\n"
    )
