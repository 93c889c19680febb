"""What is heard, in rows, captions and subtitles. A script stands in for Whisper, except on real clips."""

import json
import wave
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from projects import read_rows
from tiny_listeners import pitched, save_classifier

from avcap import UserError
from avcap.hearing import speech, voice_activity, whisper
from avcap.hearing.transcript import Word
from avcap.systems.trained import TrainedSystem


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return save_classifier(tmp_path_factory.mktemp("classifier"))


@pytest.fixture
def windows(monkeypatch):
    """The language asked for in each window. Someone says "Good day." at 4.5 s, and again every 30 s."""
    asked = []

    class Scripted:
        def __init__(self, *_):
            pass

        def recognise(self, samples, language, previous):
            if len(asked) == getattr(whisper.Recogniser, "stop_at", None):
                raise KeyboardInterrupt
            asked.append(language)
            return [Word(4.5, 5, " Good"), Word(5, 5.5, " day.")], "en"

    def regions(samples, max_seconds):
        return [range(start, min(start + 480_000, len(samples))) for start in range(0, len(samples), 480_000)]

    monkeypatch.setattr(whisper, "Recogniser", Scripted)
    monkeypatch.setattr(speech, "MAX_WORD_SECONDS", 30)
    monkeypatch.setattr(voice_activity, "speech_regions", regions)
    return asked


@pytest.fixture
def hub_requests(monkeypatch):
    """The models that were asked for from a hub that cannot be reached."""
    asked = []

    def refuse(name, *_, **__):
        asked.append(name)
        raise OSError("no network")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    return asked


@pytest.fixture
def as_pretrained(monkeypatch):
    monkeypatch.setattr(TrainedSystem, "reads", "clips")


@pytest.fixture
def film(make_video):
    sound = np.concatenate([pitched("Hum", 4), pitched("Beep, bleep", 6)]) / 32_768
    return make_video("film.mp4", [(0, 4), (1, 6)], sound=sound)


def record(name, samples):
    with wave.open(name, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return name


def test_each_scene_has_its_own_speech_and_sounds_and_a_trained_caption_stands(caption, film, windows, classifier):
    deaf = caption(film, cut="scenes", no_speech=True, sounds="none").captions
    assert [(row.speech, row.sounds) for row in deaf] == [("", [])] * 2
    assert not windows
    for name in "out.jsonl", "out.csv":
        caption(film, output=name, cut="scenes", sounds=classifier, language="German")
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(row["speech"], row["sounds"]) for row in rows] == [("", ["Hum"]), ("Good day.", ["Beep, bleep"])]
    assert [row["caption"] for row in rows] == [row.caption for row in deaf]
    assert [row["sounds"] for row in read_rows(Path("out.csv"))] == ["Hum", "Beep, bleep"]
    assert windows == ["de", "de"]


def test_a_pretrained_caption_tells_what_is_heard(caption, film, windows, classifier, as_pretrained):
    [seen] = caption(film, no_speech=True, sounds="none").captions
    files = [film, record("tone.wav", pitched("Hum", 6)), record("zero.wav", np.zeros(99, np.int16))]
    assert [row.caption for row in caption(files, sounds=classifier).captions] == [
        f"{seen.caption}. Someone says, “Good day.” Sounds include hum.",
        "Someone says, “Good day.” Sounds include hum.",
        "The recording is silent.",
    ]


def test_subtitles_hold_speech_sounds_and_descriptions(caption, film, windows, classifier):
    first, second = caption(film, output="film.vtt", sounds=classifier).captions
    assert first.caption == second.caption  # so it is shown only once
    blocks = [block.split("\n", 1) for block in Path("film.vtt").read_text().strip().split("\n\n")[1:]]
    assert [(times[6:12], text) for times, text in blocks] == [
        ("00.000", "[hum]"),
        ("01.000", f"({first.caption})"),
        ("04.500", "Good day."),
        ("06.000", "[beep]"),
    ]


def test_a_long_recording_resumes_at_its_next_window(caption, windows, monkeypatch, as_pretrained):
    options = {"paths": record("talk.wav", pitched("Hum", 100)), "output": "talk.srt", "sounds": "none"}
    whisper.Recogniser.stop_at = 3
    with pytest.raises(KeyboardInterrupt):
        caption(**options)
    whisper.Recogniser.stop_at = None
    caption(**options)
    monkeypatch.setattr("avcap.captioning.listening.read_audio", None)
    caption(**options)
    assert len(windows) == Path("talk.srt").read_text().count("Good day.") == 4


def test_a_clip_with_no_sound_or_no_speech_downloads_nothing_for_it(caption, film, make_video, hub_requests):
    caption([make_video("mute.mp4"), make_video("silent.mp4", sound=np.zeros(16_000))])
    assert caption(film, sounds="none").captions[0].speech == ""
    assert not hub_requests


def test_a_default_tagger_that_cannot_be_had_is_reported_once_and_used_later(
    caption, film, make_video, hub_requests, classifier, capsys, monkeypatch, batches
):
    files = [film, make_video("beep.mp4", sound=pitched("Beep, bleep", 1) / 32_768)]
    for _ in range(2):
        assert not caption(files, output="out.csv").problems
        assert capsys.readouterr().err.count("Cannot download MIT/") == 1
    Path("out.csv").write_text(Path("out.csv").read_text().replace("\nbeep,", "\nbeep,Mine: "))
    monkeypatch.setattr("avcap.hearing.weights.model_folder", lambda *_: classifier)
    caption(files, output="out.csv")
    assert [(row["caption"][:5] == "Mine:", row["sounds"]) for row in read_rows(Path("out.csv"))] == [
        (False, "Hum"),
        (True, "Beep, bleep"),
    ]
    assert len(batches) == 1


@pytest.mark.parametrize("option", ["sounds", "speech_model"])
def test_a_model_that_was_named_must_be_there(caption, make_video, hub_requests, option):
    with pytest.raises(UserError, match="Cannot download no/such, and there is no such folder"):
        caption(make_video("mute.mp4"), **{option: "no/such"})


def test_real_speech_reaches_its_row(caption, real_data):
    [row] = caption(real_data / "scenes/video176.mp4", sounds="none", speech_model="openai/whisper-tiny").captions
    assert "college degree" in row.speech
