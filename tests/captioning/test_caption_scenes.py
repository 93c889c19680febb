import subprocess
from itertools import pairwise

import numpy as np
import pytest
from builders import counting_video, frame_number, tone
from hypothesis import given
from hypothesis import strategies as st

import avcap
from avcap.captioning.scenes import SHORTEST_SCENE, divide, find_bounds, scene_cuts
from avcap.captioning.settings import Cutting
from avcap.captioning.transitions import Transition
from avcap.core.clips import Source
from avcap.media.audio import read_audio
from avcap.media.container import open_track
from avcap.media.frames import read_frames
from avcap.media.pixels import Pixels


def seconds(path, is_timed=True, **settings):
    return [frame / 24 for frame in find_bounds(Source(str(path)), Cutting(**settings), is_timed, lambda _: None)]


def test_cuts_fall_on_scene_changes_and_long_scenes_are_divided(make_video):
    video = make_video("film.mp4", [(0, 4), (1, 5.5), (2, 20)])
    assert seconds(video) == [0, 4, 9.5, 19.5, 29.5]
    assert seconds(video, cut="windows", window=15) == [0, 14.75, 29.5]
    assert seconds(video, cut="none") == [0, 29.5]


def test_a_table_cuts_only_long_files(make_video):
    assert seconds(make_video("short.mp4", [(0, 4), (1, 4)]), is_timed=False) == []
    assert seconds(make_video("long.mp4", [(0, 70), (1, 60)], fps=2), is_timed=False, window=100) == [0, 70, 130]


def test_sound_alone_is_cut_into_windows():
    subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "sine=d=20", "tone.wav"], check=True)
    assert seconds("tone.wav") == [0, 10, 20]


def test_a_scene_is_captioned_as_it_would_be_alone(make_model, make_video):
    film, options = make_video("film.mp4", [(seed, 4) for seed in range(4)]), {"trust_code": True, "threads": 1}
    for i in range(4):
        lossless = ["-vf", f"trim={4 * i}:{4 * i + 4},setpts=PTS-STARTPTS", "-qp", "0", f"{i}.mp4"]
        subprocess.run(["ffmpeg", "-v", "error", "-i", film, *lossless], check=True)
    alone = avcap.caption([f"{i}.mp4" for i in range(4)], make_model(), **options).captions
    cut = avcap.caption(film, "model", cut="scenes", **options).captions
    assert [(row.start, row.caption) for row in cut] == [(4 * i, row.caption) for i, row in enumerate(alone)]
    assert len({row.caption for row in cut}) > 1


@pytest.mark.parametrize("suffix", ["ts", "mpg", "wmv"])
def test_a_part_is_reached_by_seeking_where_there_is_no_index(tmp_path, suffix):
    counting_video(tmp_path / "a.mp4", 960, sound=tone(40))
    subprocess.run(["ffmpeg", "-v", "error", "-i", "a.mp4", "-q", "2", "-g", "60", f"a.{suffix}"], check=True)
    whole = [frame_number(Pixels()(frame)) for frame in read_frames(Source(f"a.{suffix}"))]
    for start in 2, 3, 5, 17, 35:
        part = Source(f"a.{suffix}", start=start, end=start + 1)
        assert [frame_number(Pixels()(frame)) for frame in read_frames(part)] == whole[24 * start : 24 * start + 24]
        assert len(read_audio(part)) == 16_000
    # These frames are so small that MPEG's program stream gives few of them a time.
    with open_track(part, "audio" if suffix == "mpg" else "video") as track:
        assert track.time_of(next(track.decode()), otherwise=-np.inf) > -10


@given(st.lists(st.floats(0, 255), max_size=300), st.integers(24, 500))
def test_parts_cover_the_video_and_keep_to_their_limits(changes, longest):
    frames = 4 * len(changes) + 1
    cuts = scene_cuts(frames, map(Transition, range(4, frames, 4), changes))
    assert not cuts or min(np.diff([0, *cuts, frames])) >= SHORTEST_SCENE
    bounds = divide([0, *cuts, frames], longest)
    assert {0, *cuts, frames} <= set(bounds)
    assert all(0 < end - start <= longest for start, end in pairwise(bounds))
