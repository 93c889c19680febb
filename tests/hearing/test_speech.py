import csv
import itertools
import warnings

import numpy as np
import pytest
import torch
import transformers as hub
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tiny_listeners import TOKEN, save_whisper

from avcap import UserError
from avcap.core.clips import Source
from avcap.core.settings import validated
from avcap.hearing import voice_activity
from avcap.hearing.alignment import best_path
from avcap.hearing.settings import HearingSettings
from avcap.hearing.speech import Transcriber, in_recording, packed
from avcap.hearing.transcript import Word, segments_of, text_of
from avcap.hearing.whisper import Decoded, Recogniser
from avcap.kernels.runtime import Runtime
from avcap.media.audio import read_audio

RATE = 16_000


@pytest.fixture(scope="module")
def runtime():
    return Runtime.start("cpu", "float32", 1)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save_whisper(tmp_path_factory.mktemp("whisper")))


def noise(seconds):
    return np.random.default_rng(0).integers(-9000, 9000, round(seconds * RATE), dtype=np.int16)


@torch.inference_mode()
def test_the_decoder_agrees_with_transformers(tiny, runtime):
    model = hub.WhisperForConditionalGeneration.from_pretrained(tiny, attn_implementation="eager")
    audio, tokens = torch.randn(50, 24), [TOKEN["startoftranscript"], TOKEN["de"], 7, 200, 7]
    theirs = model(encoder_outputs=(audio[None],), decoder_input_ids=torch.tensor([tokens]), output_attentions=True)
    decoder = Recogniser(tiny, runtime)._decoder
    caches = decoder.start(audio)
    logits, attention = map(torch.stack, zip(*(decoder.step(caches, token) for token in tokens), strict=True))
    torch.testing.assert_close(logits, theirs.logits[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(attention, theirs.cross_attentions[1][0, [0, 3]].transpose(0, 1), atol=1e-5, rtol=0)


def test_a_loop_ends_and_is_decoded_again_without_repeats(tiny, runtime, monkeypatch):
    recogniser, passes = Recogniser(tiny, runtime), []
    decode = recogniser._decode
    monkeypatch.setattr(recogniser, "_decode", lambda *x, **y: passes.append(decode(*x, **y)) or passes[-1])
    assert recogniser.recognise(noise(5), "de", None)[1] == "de"
    looped, mended = ([*zip(x.tokens, x.tokens[1:], x.tokens[2:], strict=False)] for x in passes)
    assert len(set(looped)) < len(looped) / 2
    assert len(set(mended)) == len(mended)
    with pytest.raises(UserError, match="does not know the language 'fr'"):
        recogniser.recognise(noise(1), "fr", None)


def test_tokens_make_words_in_spaced_and_unspaced_scripts(tiny, runtime):
    recogniser = Recogniser(tiny, runtime)
    tokens = [*recogniser._tokenizer.encode(" Grüß dich, 你好。").ids, TOKEN["endoftext"]]
    attention = [*torch.eye(len(tokens)).repeat_interleave(10, 1)[:, None]]  # each token lasts 0.2 s
    words = recogniser._timed_words(Decoded(tokens, [], attention), 10 * len(tokens))
    assert [(word.text, word.start, word.end) for word in words] == [
        (" Grüß", 0, 1.4),
        (" dich,", 1.4, 2.4),
        (" 你", 2.6, 3.4),
        ("好。", 3.4, 4),
    ]


def test_probabilities_of_speech_are_silero_s_own(monkeypatch):
    torch.set_num_threads(2)
    voice_activity._silero.cache_clear()
    monkeypatch.setattr(voice_activity, "FRAMES_AT_ONCE", 7)
    time = np.arange(RATE + 100) / RATE
    sound = (9000 * np.sin(900 * time + 30 * np.sin(20 * time)) ** 7 * np.sin(9 * time)).astype(np.int16)
    ours = voice_activity.speech_probabilities(sound)
    assert torch.get_num_threads() == 2
    with warnings.catch_warnings(action="ignore"):
        theirs = voice_activity._silero().load_silero_vad().audio_forward(torch.tensor(sound[None]) / 32_768, RATE)
    np.testing.assert_allclose(ours, theirs[0], atol=1e-4)


def test_a_doubtful_burst_counts_only_beside_clear_speech(monkeypatch):
    probabilities = np.zeros(1000)
    probabilities[100:130], probabilities[200:215], probabilities[800:815] = 0.999, 0.8, 0.8
    monkeypatch.setattr(voice_activity, "speech_probabilities", lambda _: probabilities)
    regions = voice_activity.speech_regions(np.zeros(512_000, np.int16), 30)
    assert [(region.start + region.stop) // 1024 for region in regions] == [115, 207]


def test_noise_loads_no_recogniser(runtime):
    assert Transcriber(runtime, model="no/such-model").words(noise(3)) == []


class Forgetful:
    """Each second of its sound holds a number, which is the word. It stops after five, and German begins at 100."""

    def recognise(self, samples, language, previous):
        numbers = samples[::RATE].tolist()
        language = "de" if max(numbers) >= 100 else "en"
        return [Word(i, i + 1, f" {language}{number}") for i, number in enumerate(numbers[:5])], language


@pytest.mark.parametrize("numbers", [[*range(13)], [*range(35), *range(100, 110)]])
def test_words_that_whisper_leaves_out_or_translates_are_heard_again(runtime, monkeypatch, numbers):
    def regions(samples, _):
        return [range(start, min(start + 5 * RATE, len(samples))) for start in range(0, len(samples), 5 * RATE)]

    monkeypatch.setattr(voice_activity, "speech_regions", regions)
    monkeypatch.setattr(Transcriber, "_recogniser", Forgetful())
    words = Transcriber(runtime).words(np.repeat(numbers, RATE))
    assert words == [(i, i + 1, f" {'en' if n < 100 else 'de'}{n}") for i, n in enumerate(numbers)]


@given(arrays(float, st.tuples(st.integers(1, 4), st.integers(1, 6)), elements=st.integers(-5, 5)))
def test_the_alignment_is_the_best_of_all(scores):
    rows, columns = scores.shape

    def total(starts):
        return sum(row[a:b].sum() for row, (a, b) in zip(scores, itertools.pairwise([*starts, columns]), strict=True))

    every = itertools.combinations_with_replacement(range(columns + 1), rows - 1)
    assert total(best_path(scores)) == max(total((0, *starts)) for starts in every)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 30)), min_size=1), st.floats(0, 1), st.floats(0, 3))
def test_regions_fill_windows_and_words_return_to_them(gaps_and_lengths, share, seconds):
    bounds = [*itertools.accumulate(RATE * x for pair in gaps_and_lengths for x in pair)]
    regions = [*map(range, bounds[::2], bounds[1::2])]
    windows = list(packed(regions, 30 * RATE))
    assert [region for window in windows for region in window] == regions
    for window in windows:
        length = sum(map(len, window)) / RATE
        assert length <= 30
        word = in_recording(Word(share * length, share * length + seconds, ""), window)
        assert any(region.start <= word.start * RATE <= word.end * RATE <= region.stop for region in window)


def test_segments_end_at_sentences_and_long_pauses():
    starts = {" Ask": 0, " Dr.": 1, " Lee.": 2, " Well": 3, " maybe": 6}
    words = [Word(start, start + 1, text) for text, start in starts.items()]
    assert [(x.start, x.end, x.text) for x in segments_of(words)] == [
        (0, 3, "Ask Dr. Lee."),
        (3, 4, "Well"),
        (6, 7, "maybe"),
    ]


def test_a_language_goes_by_code_tag_or_name():
    assert {validated(HearingSettings, {"language": x}).language for x in ("de", "de-CH", "German")} == {"de"}
    with pytest.raises(UserError, match="Did you mean 'german'"):
        validated(HearingSettings, {"language": "germna"})


def test_real_speech_is_heard_at_its_time_and_real_noise_is_not(real_data):
    transcriber = Transcriber(Runtime.start("cpu", "auto", 1), model="openai/whisper-base")
    with (real_data / "esc10/clips.csv").open() as table:
        noises = [row["path"] for row in csv.DictReader(table) if row["split"] == "val"][::8]
    before = np.concatenate([read_audio(Source(str(real_data / "esc10" / path)))[:] for path in noises])
    assert transcriber.words(before) == []
    spoken = read_audio(Source(str(real_data / "grid/videos/bbaf4p.mp4")))[:]
    words = transcriber.words(np.concatenate([before, spoken, np.zeros(9 * RATE, np.int16), spoken]))
    assert text_of(words).lower().count("please") == 2
    starts = [word.start - len(before) / RATE for word in words if "please" in word.text]
    assert starts == pytest.approx([1.5, 10.5 + len(spoken) / RATE], abs=0.2)
