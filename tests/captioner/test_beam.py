from itertools import product

import pytest
import torch
from builders import random_clips, tiny_system
from equations import log_probability, plain_beam_search
from hypothesis import given, settings
from hypothesis import strategies as st

from avcap.decoding.generate import generate
from avcap.kernels.runtime import Runtime
from avcap.models.vocabulary import EOS, RESERVED, UNK
from avcap.settings.captioner import SearchSettings


def search(system, clips, **options):
    lists = generate(system, dict(enumerate(clips)), SearchSettings(**options), Runtime.start("cpu", "float32", 1))
    return [found for _, found in lists]


def assert_same(found, expected):
    assert [caption for caption, _ in found] == [caption for caption, _ in expected]
    assert [logprob for _, logprob in found] == pytest.approx([logprob for _, logprob in expected], abs=2e-4)


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([1, 7, 100]))
def test_a_wide_beam_finds_what_exhaustive_search_finds(seed, nbest):
    system = tiny_system(words=3, seed=seed)
    clips = random_clips(system, 2, seed)
    everything = [words for length in (1, 2, 3) for words in product(range(RESERVED, RESERVED + 3), repeat=length)]
    for clip, found in zip(clips, search(system, clips, nbest=nbest, beam=27, max_words=3), strict=True):
        scored = [(system.vocabulary.decode(w), log_probability(system.captioner, clip, w)) for w in everything]
        assert_same(found, sorted(scored, key=lambda pair: -pair[1])[:nbest])


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([5, 33, 150]), st.integers(1, 7), st.integers(1, 7), st.floats(0, 4))
def test_a_narrow_beam_finds_what_a_plain_one_finds(seed, words, beam, nbest, haste):
    system = tiny_system(["projection"], words=words, seed=seed)
    with torch.no_grad():
        system.captioner.output.bias[EOS] += haste
    clips = random_clips(system, 3, seed)
    for clip, found in zip(clips, search(system, clips, nbest=nbest, beam=beam, max_words=4), strict=True):
        expected = plain_beam_search(system.captioner, clip, beam, 4)[:nbest]
        assert_same(found, [(system.vocabulary.decode(caption), logprob) for logprob, caption in expected])


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from(["attention", "show_and_tell"]))
def test_a_clips_list_does_not_depend_on_its_batch(seed, beam, decoder):
    system = tiny_system(seed=seed, decoder=decoder)
    clips = random_clips(system, 5, seed)
    for clip, found in zip(clips, search(system, clips, nbest=8, beam=beam), strict=True):
        assert_same(found, search(system, [clip], nbest=8, beam=beam)[0])


def test_lists_are_full_distinct_sorted_and_finished_even_if_unknown_words_are_likeliest():
    system = tiny_system(words=30)
    with torch.no_grad():
        system.captioner.output.bias[[UNK, EOS]] += torch.tensor([6.0, 3.0])
    clips = random_clips(system, 3)
    for clip, found in zip(clips, search(system, clips), strict=True):
        assert len({caption for caption, _ in found}) == 100
        assert found == sorted(found, key=lambda hypothesis: -hypothesis.logprob)
        for caption, logprob in found:
            words = system.vocabulary.encode(caption.split())[1:-1]
            assert words
            assert logprob == pytest.approx(log_probability(system.captioner, clip, words), abs=2e-4)
