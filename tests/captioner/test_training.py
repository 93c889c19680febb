from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import tiny_system

from avcap.core.errors import UserError
from avcap.decoding.generate import generate
from avcap.kernels.runtime import Runtime
from avcap.models.trained_model import Input
from avcap.models.vocabulary import PAD
from avcap.settings.captioner import ModelSettings, Reading, SearchSettings, TrainingSettings
from avcap.training import fit as fitting
from avcap.training.examples import Examples
from avcap.training.fit import TrainingData, fit
from avcap.training.trainer import Trainer

MODEL = ModelSettings(projection=16, cells=16, embedding=16, attention=8)


def animals(names=("cat", "dog", "hen"), shift=0.0):
    """The features say which animal it is. One word occurs in a validation caption alone."""
    random, features, captions = np.random.default_rng(0), {}, {}
    for number in range(36):
        vectors = 0.1 * random.standard_normal((2 + number % 2, 12)) + np.repeat(np.eye(3), 4, 1)[number % 3] + shift
        features[str(number)] = [vectors.astype(np.float32)]
        captions[str(number)] = [f"A {names[number % 3]}.", f"a {names[number % 3]}"]
    captions["35"].append("zebra zebra")
    train, val = ({i: captions[i] for i in ids} for ids in (list(captions)[:30], list(captions)[30:]))
    return TrainingData([Input(name="x", width=12, features={}, reading=Reading(scaling="each"))], features, train, val)


def trained(data, precision="float32", pretrained=None, checkpoint=None, **settings):
    settings = TrainingSettings(**{"max_epochs": 4, "batch_clips": 8, "learning_rate": 0.02} | settings)
    return fit(data, MODEL, settings, Runtime.start("cpu", precision, 1), pretrained=pretrained, checkpoint=checkpoint)


def same_weights(first, second):
    weights = [fitted.system.captioner.state_dict().values() for fitted in (first, second)]
    return all(map(torch.equal, *weights))


def test_only_training_clips_are_augmented_and_a_seed_repeats_it():
    data, seen = animals(), set()

    def with_noise(vectors, random):
        seen.add(id(vectors))
        return vectors + random.standard_normal(12, np.float32)

    first, second = (trained(replace(data, augmentations={0: with_noise})) for _ in range(2))
    assert seen == {id(data.features[i][0]) for i in data.train}
    assert same_weights(first, second) and not same_weights(first, trained(data))


@pytest.mark.parametrize(("optimiser", "precision"), [("adamw", "auto"), ("rmsprop", "float32")])
def test_it_learns_to_name_what_the_features_show(optimiser, precision):
    data = animals()
    system = trained(data, precision, optimiser=optimiser, max_epochs=25).system
    clips = {i: data.features[i] for i in data.val}
    lists = generate(system, clips, SearchSettings(nbest=1, beam=2), Runtime.start("cpu", precision, 1))
    assert [found[0].caption for _, found in lists] == ["a cat", "a dog", "a hen"] * 2


def test_vocabulary_and_statistics_come_from_training_clips():
    data = animals()
    system = trained(data, max_epochs=1).system
    vectors = torch.from_numpy(np.concatenate([data.features[i][0] for i in data.train]))
    standard = system.captioner.preparations[0].standardise(vectors[None], torch.tensor([True]))[0]
    assert system.vocabulary.words == ["a", "cat", "dog", "hen"]
    np.testing.assert_allclose(standard.mean(0), 0, atol=1e-5)
    np.testing.assert_allclose(standard.std(0, correction=0), 1, atol=1e-5)


def test_one_seed_gives_one_model():
    assert same_weights(trained(animals(), seed=1), trained(animals(), seed=1))
    assert not same_weights(trained(animals(), seed=1), trained(animals(), seed=2))


def test_it_stops_early_and_keeps_the_best_epoch():
    data = animals()
    misleading = TrainingData(data.inputs, data.features, data.train, {i: ["hen hen hen"] for i in data.val})
    stopped = trained(misleading, max_epochs=100, patience=3, patience_updates=0, select_by="loss")
    assert len(stopped.history) <= stopped.best_epoch + 3
    assert same_weights(stopped, trained(misleading, max_epochs=stopped.best_epoch, select_by="loss"))


def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, monkeypatch):
    whole, run_epoch = trained(animals()), Trainer.run_epoch
    epochs = []

    def killed_once(self, examples, epoch, *rest):
        epochs.append(epoch)
        if epochs == [1, 2, 3]:
            raise KeyboardInterrupt
        return run_epoch(self, examples, epoch, *rest)

    monkeypatch.setattr(fitting, "SECONDS_PER_CHECKPOINT", 0)
    monkeypatch.setattr(Trainer, "run_epoch", killed_once)
    with pytest.raises(KeyboardInterrupt):
        trained(animals(), checkpoint=tmp_path / "state.pt")
    assert same_weights(trained(animals(), checkpoint=tmp_path / "state.pt"), whole)
    assert epochs == [1, 2, 3, 3, 4]


def test_a_loss_that_is_not_finite_is_an_error():
    data = animals()
    data.features["0"][0][0, 0] = np.nan
    with pytest.raises(UserError, match="became nan in epoch 1"):
        trained(data)


def test_fine_tuning_keeps_words_weights_and_statistics_and_adds_new_words():
    before = trained(animals()).system
    after = trained(animals(("cat", "dog", "owl"), shift=5), pretrained=before, learning_rate=1e-12).system
    assert after.vocabulary.words == [*before.vocabulary.words, "owl"]
    for name, tensor in before.captioner.state_dict().items():
        torch.testing.assert_close(after.captioner.state_dict()[name][: len(tensor)], tensor)


def test_a_sense_that_no_training_clip_had_is_ignored_until_one_has_it():
    seen, sound = animals(), np.arange(36, dtype=np.float32).reshape(3, 12)
    inputs = [*seen.inputs, Input(name="ear", width=12, features={}, reading=Reading(layer="blstm"))]
    silent, loud = (
        TrainingData(inputs, {i: [x, heard] for i, [x] in seen.features.items()}, seen.train, seen.val)
        for heard in (None, sound)
    )
    deaf = trained(silent).system
    assert deaf.captioner.reduce(loud.features["0"])[1] is None
    hearing = trained(loud, pretrained=deaf).system.captioner
    np.testing.assert_array_equal(hearing.reduce(loud.features["0"])[1], sound)
    np.testing.assert_array_equal(hearing.preparations[1].mean, sound.mean(0))


def test_an_epoch_deals_every_caption_once_with_its_own_clip():
    system = tiny_system(["none"], words=20)
    features = {str(n): [np.full((1, 3), n, np.float32)] for n in range(20)}
    captions = {str(n): [[f"w{n}"] * length for length in range(1, n + 2)] for n in range(20)}
    examples, dealt = Examples(system, features, captions, TrainingSettings(batch_clips=7)), Counter()
    random = np.random.default_rng(0)
    for (sequences,), (words, clips) in (examples.collate(batch, random) for batch in examples.batches(random)):
        for row, clip in zip(words, clips, strict=True):
            dealt[int(sequences.values[clip, 0, 0]), int(row[1]) - 4, int((row != PAD).sum()) - 2] += 1
    assert dealt == Counter((n, n, length) for n in range(20) for length in range(1, n + 2))
