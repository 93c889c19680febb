from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.finding.index import VisualEntry
from avcap.finding.phrases import Phrase, Sentence, normalise
from avcap.finding.ranking import CLIP_SECONDS, MOMENT_SECONDS, IndexedFile, best_moments

QUERY = "we sell the horses tomorrow"


def indexed(name, scenes, similarities, *said):
    times = 1.0 + 2 * np.arange(len(similarities))
    visual = VisualEntry(np.array(scenes, float), times, np.array(similarities, np.float16)[:, None])
    return IndexedFile(name, Path(name), visual, [Sentence(a, b, text, normalise(text)) for a, b, text in said])


def ranked(*files, top=10):
    return best_moments(files, np.ones(1, np.float32), Phrase(QUERY), top)


def test_a_clip_gives_one_result_at_its_best_scene():
    (moment,) = ranked(indexed("clip", [0, 4, 10], [0, 0, 0.1, 0.2, 0.2]))
    assert (moment.start, moment.end, moment.score) == (4, 10, pytest.approx(0.15, abs=1e-3))


def test_a_long_scene_is_narrowed_to_its_best_frame():
    similarities = [0.2 if second == 41 else 0 for second in range(1, 70, 2)]
    best, other = ranked(indexed("film", [0, 10, 70], similarities))
    assert (best.start, best.end, other.start, other.end) == (33.5, 48.5, 0, 10)


def test_a_spoken_phrase_outranks_a_good_picture_and_replaces_its_scene():
    film = indexed("film", [0, 20, 40], [0.12] * 10 + [0] * 10, (25, 27, "We sell the horses tomorrow."))
    assert [(moment.start, bool(moment.speech)) for moment in ranked(film)] == [(25, True), (0, False)]


def test_sound_with_no_picture_is_found_only_by_its_words():
    radio, music = indexed("radio", [], [], (3, 5, QUERY), (50, 52, QUERY)), indexed("music", [], [])
    assert [(moment.id, moment.start) for moment in ranked(music, radio)] == [("radio", 3), ("radio", 50)]


@given(st.lists(st.integers(3, 60), min_size=1, max_size=6), st.integers(1, 8), st.randoms(use_true_random=False))
def test_moments_are_sorted_distinct_and_inside_the_file(lengths, top, random):
    scenes = np.cumsum([0, *lengths])
    said = [(start, start + 2, QUERY) for start in range(0, scenes[-1] - 2, 3) if random.random() < 0.1]
    moments = ranked(indexed("film", scenes, [random.random() / 5 for _ in range(scenes[-1] // 2)], *said), top=top)
    assert 1 <= len(moments) <= (top if scenes[-1] > CLIP_SECONDS else 1)
    assert moments == sorted(moments, key=lambda moment: -moment.score)
    assert all(0 <= own.start < own.end <= min(scenes[-1], own.start + MOMENT_SECONDS) for own in moments)
    assert all(one.end <= other.start or other.end <= one.start for one, other in combinations(moments, 2))
