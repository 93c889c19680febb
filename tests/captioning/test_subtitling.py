from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from avcap.captioning.line_breaks import width
from avcap.captioning.subtitling import is_too_fast, subtitles
from avcap.formats.subtitles import Cue
from avcap.hearing.sounds import SoundEvent
from avcap.hearing.transcript import Word

SCENE = "A man in a white jacket is looking at a robot, while sparks fall from the ceiling of a ruined church."


def said(text, start=0.0, per_second=15):
    texts = [f" {word}" for word in text.split()]
    times = [start + characters / per_second for characters in accumulate(map(len, texts), initial=0)]
    return [Word(*span, text) for span, text in zip(pairwise(times), texts, strict=True)]


def test_speech_breaks_at_clauses_and_the_pause_holds_the_rest():
    speech = "We used to have short lessons at our school, but they changed it because nobody learnt anything in them."
    sounds = [SoundEvent(0, 10, ["Dog", "Bark"]), SoundEvent(10, 20, ["Bark"])]
    cues = subtitles(said(speech), sounds, [Cue(0, 20, "A man talks."), Cue(20, 25, "A man talks.")], 25)
    assert [(round(cue.start, 1), cue.text) for cue in cues] == [
        (0, "We used to have short lessons\nat our school,"),
        (3, "but they changed it\nbecause nobody learnt anything in them."),
        (7.5, "[dog, bark]"),
        (8.5, "(A man talks.)"),
    ]


def test_a_description_is_shortened_to_its_pause():
    def shown(seconds):
        return [cue.text for cue in subtitles([], [], [Cue(0, seconds, SCENE)], seconds)]

    assert " ".join(shown(6)).split() == SCENE.split()
    assert shown(3) == ["A man in a white jacket\nis looking at a robot."]
    assert " ".join(shown(1 / 24)).split() == SCENE.split()  # a still image


def test_fast_speech_borrows_time_but_never_drifts_far():
    sentence = "This is a sentence that is spoken rather quickly."
    burst = subtitles(said(f"{sentence} " * 4, 5, per_second=25), [], [], 30)
    assert not any(map(is_too_fast, burst))
    endless = subtitles(said(f"{sentence} " * 100, per_second=25), [], [], 200)
    assert all(abs(cue.start - 2 * n) <= 2.001 for n, cue in enumerate(endless))
    assert any(map(is_too_fast, endless))


texts = st.text("ab,.語", min_size=1, max_size=9) | st.just("x" * 100)


@given(
    st.lists(st.tuples(texts, st.sampled_from([0, 0, 0, 0.3, 5])), max_size=60),
    st.floats(8, 40),
    st.lists(st.tuples(st.floats(0.1, 15), st.lists(texts, max_size=30), st.lists(texts, max_size=3)), max_size=5),
)
def test_any_file_s_subtitles_keep_the_limits(speech, per_second, parts):
    words, now = [], 0.0
    for text, pause in speech:
        words.append(Word(now + pause, now := now + pause + (width(text) + 1) / per_second, f" {text}"))
    spans = list(pairwise(accumulate((part[0] for part in parts), initial=0)))
    scenes = [Cue(*span, " ".join(part[1])) for span, part in zip(spans, parts, strict=True)]
    sounds = [SoundEvent(*span, part[2]) for span, part in zip(spans, parts, strict=True)]
    cues = subtitles(words, sounds, scenes, spans[-1][1] if spans else 0)
    assert all(0 <= cue.start < cue.end for cue in cues)
    assert all(first.end <= second.start for first, second in pairwise(cues))
    assert all(cue.text.count("\n") < 2 and max(map(width, cue.text.split("\n"))) <= 42 for cue in cues)
    assert per_second > 15 or not any(map(is_too_fast, cues))
    if words:
        spoken = "".join(cue.text for cue in cues if cue.text[0] not in "[(")
        assert "".join(spoken.split()) == "".join(text for text, _ in speech)
