import json
import shutil

import numpy as np
import pytest
import transformers as hub
from tiny_listeners import pitched, save_classifier

from avcap import UserError
from avcap.hearing.sounds import SoundEvent, SoundTagger
from avcap.hearing.transcript import Word
from avcap.hearing.wording import labels_of, with_heard
from avcap.kernels.runtime import Runtime


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return save_classifier(tmp_path_factory.mktemp("classifier"))


def tagger(folder):
    return SoundTagger(Runtime.start("cpu", "float32", 1), str(folder))


def test_each_window_is_named_but_for_silence_and_speech(classifier):
    parts = [pitched("Hum", 10), np.zeros(160_000, np.int16), pitched("Speech", 10), pitched("Beep, bleep", 10)]
    assert tagger(classifier).events(np.concatenate(parts)) == [(0, 10, ["Hum"]), (30, 40, ["Beep, bleep"])]
    assert tagger(classifier).events(np.concatenate(parts), 33, 60) == [(33, 40, ["Beep, bleep"])]
    assert tagger(classifier).events(parts[0], 9.999) == tagger(classifier).events(parts[0], 11) == []


def test_a_multi_label_classifier_may_name_several_sounds(classifier, tmp_path):
    model = hub.ASTForAudioClassification.from_pretrained(classifier, problem_type="multi_label_classification")
    model.classifier.dense.bias.data += 9
    model.save_pretrained(shutil.copytree(classifier, tmp_path / "copy"))
    assert tagger(tmp_path / "copy").events(pitched("Beep, bleep", 1))[0].labels == ["Beep, bleep", "Hum"]


def test_sound_is_resampled_to_the_classifier_s_rate(classifier, tmp_path):
    settings = shutil.copytree(classifier, tmp_path / "copy") / "preprocessor_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"sampling_rate": 8000}))
    own, lengths = tagger(tmp_path / "copy"), []
    extractor = own._classifier[0]
    extract = extractor._extract_fbank_features
    extractor._extract_fbank_features = lambda wave, **x: lengths.append(len(wave)) or extract(wave, **x)
    own.events(pitched("Hum", 1))
    assert lengths == [8000]


def test_a_network_with_no_trained_classifier_is_refused(classifier, tmp_path):
    hub.ASTModel.from_pretrained(classifier).save_pretrained(shutil.copytree(classifier, tmp_path / "copy"))
    with pytest.raises(UserError, match="not an audio classifier"):
        tagger(tmp_path / "copy").events(pitched("Hum", 1))


def said(text):
    return [Word(i / 3, (i + 1) / 3, f" {word}") for i, word in enumerate(text.split())]


@pytest.mark.parametrize(
    ("seen", "speech", "labels", "caption"),
    [
        ("A dog runs", "", [], "A dog runs"),
        ("A dog runs", "", ["Bark", "sea_waves"], "A dog runs. Sounds include bark and sea waves."),
        ("", "Hi!", ["Baby cry, infant cry"], "Someone says, “Hi!” Sounds include baby cry."),
        ("A man.", "and then we,", [], "A man. Someone says, “…and then we…”"),
        ("", "Go on. " * 20, [], f"Someone says, “{' '.join(['Go on.'] * 14)}”"),
        ("", "So. " + "blah " * 30, [], f"Someone says, “So. {' '.join(['blah'] * 19)}…”"),
    ],
)
def test_what_is_heard_follows_what_is_seen(seen, speech, labels, caption):
    assert with_heard(seen, said(speech), labels, "short") == caption


def test_lasting_sounds_come_first():
    assert labels_of([SoundEvent(0, 9, ["Bang", "Rain"]), SoundEvent(9, 18, ["Rain"])]) == ["Rain", "Bang"]
