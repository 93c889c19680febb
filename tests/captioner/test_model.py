import json

import numpy as np
import pytest
import torch
from builders import random_clips, tiny_system
from equations import steps
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from avcap.core.errors import UserError
from avcap.decoding.beam import beam_search
from avcap.decoding.explain import modality_attention
from avcap.kernels.dropout import Dropout
from avcap.kernels.loss import word_loss
from avcap.kernels.runtime import Runtime
from avcap.models.batch import LONG_CLIP_VECTORS, CaptionBatch, Sequences, drop_modalities, in_batches
from avcap.models.trained_model import DESCRIPTION, TrainedModel
from avcap.models.vocabulary import EOS, PAD, SOS, UNK, Vocabulary
from avcap.settings.captioner import SearchSettings

layers = st.lists(st.sampled_from(["projection", "blstm", "none"]), min_size=1, max_size=3)
captions_by_clip = st.lists(
    st.lists(st.lists(st.integers(3, 9), max_size=6), min_size=1, max_size=3), min_size=1, max_size=4
)


@torch.no_grad()
def batched_logprobs(model, clips, captions):
    rows = [torch.tensor([SOS, *words, EOS]) for own in captions for words in own]
    owners = torch.tensor([clip for clip, own in enumerate(captions) for _ in own])
    hidden, targets = model(model.collate(clips), CaptionBatch(pad_sequence(rows, batch_first=True), owners))
    return model.output(hidden).log_softmax(1)[torch.arange(len(targets)), targets].tolist()


@given(layers, captions_by_clip, st.sampled_from(["attention", "naive"]), st.booleans(), st.integers(0, 999))
def test_the_batched_model_follows_the_equations(layers, captions, fusion, hidden_layer, seed):
    system = tiny_system(layers, seed=seed, fusion=fusion, hidden_layer=hidden_layer)
    model, clips = system.captioner, random_clips(system, len(captions), seed)
    expected = [
        logprob
        for clip, own in zip(clips, captions, strict=True)
        for words in own
        for logprob, _ in steps(model, clip, words)
    ]
    assert batched_logprobs(model, clips, captions) == pytest.approx(expected, abs=2e-4)


@given(layers, captions_by_clip, st.sampled_from(["attention", "show_and_tell"]), st.integers(0, 999))
def test_a_clips_probabilities_do_not_depend_on_its_batch(layers, captions, decoder, seed):
    system = tiny_system(layers, seed=seed, decoder=decoder)
    model, clips = system.captioner, random_clips(system, len(captions), seed)
    alone = [p for clip, own in zip(clips, captions, strict=True) for p in batched_logprobs(model, [clip], [own])]
    assert batched_logprobs(model, clips, captions) == pytest.approx(alone, abs=2e-4)


@pytest.mark.parametrize("decoder", ["attention", "show_and_tell"])
def test_the_steps_that_a_gpu_takes_give_the_same_gradients_and_lists(decoder, monkeypatch):
    system = tiny_system(words=40, decoder=decoder)
    model, clips = system.captioner, random_clips(system, 3)
    captions = CaptionBatch(torch.tensor([[SOS, 5, EOS, PAD], [SOS, 6, 7, EOS], [SOS, 4, 9, EOS]]), torch.arange(3))

    def results():
        hidden, words = model(model.collate(clips), captions)
        gradients = torch.autograd.grad(word_loss(hidden, model.output, words), list(model.parameters()))
        return gradients, beam_search(model, model.collate(clips), SearchSettings(nbest=4, beam=4))

    expected = results()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(results(), expected, atol=1e-4, rtol=1e-4)


def test_the_reported_attention_is_beta_as_each_word_is_chosen():
    system = tiny_system()
    clips = dict(zip("ab", random_clips(system, 2), strict=True))
    runtime = Runtime.start("cpu", "float32", 1)
    _, record = modality_attention(system, clips, {"a": "w0 w1 w2 w3", "b": "w4 w1"}, runtime)
    expected = torch.stack([beta for _, beta in steps(system.captioner, clips["b"], [8, 5])[:2]])
    assert record["words"] == ["w4", "w1"]
    np.testing.assert_allclose([record["attention"][name] for name in ("m0", "m1", "m2")], expected.T, atol=1e-3)


def test_a_saved_system_loads_the_same_and_a_newer_one_is_refused(tmp_path):
    system, captions = tiny_system(), [[[4, 5]], [[6]]]
    clips = random_clips(system, 2)
    system.save(tmp_path, {})
    loaded = TrainedModel.load(tmp_path)
    assert loaded.inputs == system.inputs
    assert loaded.vocabulary.words == system.vocabulary.words
    assert batched_logprobs(loaded.captioner, clips, captions) == batched_logprobs(system.captioner, clips, captions)

    (tmp_path / DESCRIPTION).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="newer avcap"):
        TrainedModel.load(tmp_path)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_and_keeps_the_mean(dtype):
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(401, 499, dtype=dtype)).float()
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_modality_dropout_leaves_each_clip_something():
    torch.manual_seed(0)
    lengths = [torch.full((1000,), 3), torch.tensor([0, 2] * 500)]
    first, second = (x.lengths for x in drop_modalities([Sequences(None, own) for own in lengths], 0.5))
    assert (first + second > 0).all()
    assert (first == 0).sum() > 80
    assert not second[::2].any()


@given(st.lists(st.sampled_from([0, 1, 200, 300, 5000])), st.integers(1, 8))
def test_a_long_clip_does_not_swell_its_batch(lengths, size):
    batches = list(in_batches(lengths, lambda length: [None, np.zeros((length, 1))], size))
    assert [length for batch in batches for length in batch] == lengths
    assert all(len(batch) <= size for batch in batches)
    assert all(len(batch) == 1 or len(batch) * max(batch) <= size * LONG_CLIP_VECTORS for batch in batches)
    if max(lengths, default=0) <= LONG_CLIP_VECTORS:
        assert all(len(batch) == size for batch in batches[:-1])


def test_the_vocabulary_keeps_frequent_words_and_their_ids():
    first = Vocabulary().extended([["a", "cat"], ["a", "dog"]], min_count=2)
    second = first.extended([["dog", "dog", "dog", "a"]], min_count=2)
    assert first.encode(["a", "dog"]) == [SOS, 4, UNK, EOS]
    assert second.encode(["a", "dog"]) == [SOS, 4, 5, EOS]
