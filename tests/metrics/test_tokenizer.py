import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.metrics import tokenizer
from avcap.metrics.official import java_tokenize
from avcap.metrics.tokenizer import tokenize, tokenize_english


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("A man is Cooking.", "a man is cooking"),
        ('He said, "I can\'t" -- twice...', "he said i ca n't twice"),
        ("It’s gonna rain (maybe)", "it 's gon na rain -lrb- maybe -rrb-"),
        ("Dr. Who's T-shirt costs $3.50, etc.", "dr. who 's t-shirt costs $ 3.50 etc."),
        ("\ufeffA café\r\nin Peñón", "a café in peñón"),
        ("one ||| two", "one | | | two"),
        ("wow!!! AT&T r&b", "wow !!! at&t r & b"),
        (" . ", ""),
    ],
)
def test_known_captions(caption, tokens):
    assert tokenize(caption) == tokenize_english(caption) == tokens.split()


def test_equals_java_on_mixed_punctuation(java, make_captions):
    draw = random.Random(0)
    pieces = ["dog", "Cat", "a", "is", "n", "t", "s", "no", "mr", "etc", "5", "12", "é", *".,'-/\"()!?:;&’_$%*#+<>   "]
    noise = ["x " + "".join(draw.choices(pieces, k=draw.randint(2, 6))) for _ in range(3000)]
    captions = make_captions(500, sentences=2) + noise
    assert [" ".join(tokenize_english(caption)) for caption in captions] == java_tokenize(captions)


def test_equals_java_on_msvd(java, real_data):
    clips = json.loads((real_data / "msvd/raw_captions.json").read_text())
    captions = [caption for clip in clips.values() for caption in clip]
    same = sum(
        " ".join(tokenize_english(raw)) == java for raw, java in zip(captions, java_tokenize(captions), strict=True)
    )
    assert same >= 0.9999 * len(captions)


@given(st.lists(st.sampled_from(["a", "Dog", "etc", "Wash", "wash", "cannot", "no", ""])), st.sampled_from(["", "."]))
def test_the_shortcut_for_plain_captions_changes_nothing(words, end):
    caption = " ".join(words) + end
    assert tokenize(caption) == tokenizer._scan(caption + "\n")


@given(st.text())
def test_any_text_gives_tokens_that_survive_joining(caption):
    assert all(token and " " not in token and "\n" not in token for token in tokenize(caption))


def test_refuses_a_caption_past_the_limit():
    with pytest.raises(UserError, match="10,000 characters"):
        tokenize("word " * 3000)
