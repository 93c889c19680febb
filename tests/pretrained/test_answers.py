"""From frames to vectors and back, blank frames, and from answers to captions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw

from avcap.pretrained.answers import CUT_MARK, Answer, caption_of
from avcap.pretrained.blank import blank_caption, is_blank
from avcap.pretrained.frames import pack, unpack


@pytest.mark.parametrize(
    ("text", "caption"),
    [
        ("A dog runs. It then jumps over the", "A dog runs. …"),
        ("A dog runs.", "A dog runs. …"),
        ("A slide lists apples, pears, plu", "A slide lists apples, pears…"),
        ("It lists:\n1. Apples\n2. Pears\n3. Plu", "It lists: 1. Apples 2. Pears 3.…"),
        ("Dr. J. Smith pays 3.5 dollars for the", "Dr. J. Smith pays 3.5 dollars for…"),
        ('It says "Stop!" A man', 'It says "Stop!" …'),
        ("A man sits. He talks. He talks. He talks. He", "A man sits. He talks. …"),
        ("一只狗在跑。它跳过", "一只狗在跑。 …"),
        ("<think>The user wants", ""),
        ("Hm. </think>A dog runs. It", "A dog runs. …"),
    ],
)
def test_an_answer_that_was_cut_off_keeps_its_whole_sentences(text, caption):
    assert caption_of(Answer(text, is_cut_off=True)) == caption


@given(st.text("ab .,!1\n", min_size=1).filter(str.strip))
def test_an_answer_is_marked_if_and_only_if_it_was_cut_off(text):
    assert caption_of(Answer(text, is_cut_off=True)).endswith(CUT_MARK)
    assert caption_of(Answer(text)).split() == text.split()


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))))
def test_a_packed_frame_is_restored_exactly(pixels):
    assert np.array_equal(unpack(pack(Image.fromarray(pixels), 81)), pixels)


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_any_one_colour_is_blank_even_with_noise(colour):
    noisy = np.random.default_rng(0).normal(colour, 3, (90, 161, 3)).clip(0, 255).astype(np.uint8)
    assert is_blank(Image.fromarray(noisy))
    assert blank_caption([Image.fromarray(noisy)]).startswith("The picture is blank and ")


@pytest.mark.parametrize("colour", ["black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple"])
def test_a_blank_frame_s_colour_is_named(colour):
    assert blank_caption([Image.new("RGB", (8, 8), colour)]) == f"The picture is blank and {colour}."


def test_small_dim_text_is_not_blank():
    frame = Image.new("RGB", (1024, 576))
    ImageDraw.Draw(frame).text((500, 280), "The End", "grey")
    assert not is_blank(frame)
