import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.finding.phrases import Phrase, Sentence, normalise


def matches(query, *texts, pause=0):
    sentences = [Sentence(5 * at, 5 * at + 5 - pause, text, normalise(text)) for at, text in enumerate(texts)]
    return sorted(Phrase(query).matches(sentences), key=lambda match: -match.strength)


@pytest.mark.parametrize(
    ("query", "said", "other"),
    [
        ("i dont know", "Well, I don’t KNOW!", "I do not need snow."),
        ("milking the cows", "She was milking the cow.", "The king counts."),
        ("car", "A red car.", "Take care of that scar."),
        ("cafe creme", "Un cafe\u0301 crème.", "Un thé vert."),
        ("strasse", "Die Straße ist frei.", "Die Tasse ist leer."),
        ("высшее образование", "Про высшее образование.", "Выше по течению."),
        ("天气很好", "今天的天气很好。", "他很高兴，好吗？"),
        ("犬", "私の犬です。", "私の猫です。"),
        ("서울", "서울에서 만나요.", "겨울에 서서 기다려요."),
        ("مرحبا بكم", "مَرْحَبًا بِكُمْ جميعا", "صباح الخير"),
        ("शिक्षा नीति", "नई शिक्षा नीति आई है।", "शिकार का नाता"),
        ("อากาศดี", "วันนี้อากาศดีมาก", "ฉันกินข้าว"),
    ],
)
def test_a_query_matches_the_sentence_that_says_it_and_no_other(query, said, other):
    assert [match.text for match in matches(query, other, said, pause=3)] == [said]


def test_a_phrase_may_run_over_two_sentences_but_not_over_a_long_pause():
    texts = "It is late.", "We have no money.", "Sell the horses tomorrow.", "Good night."
    best = matches("no money sell the horses", *texts)[0]
    assert (best.start, best.end, best.strength) == (5, 15, 1)
    assert all(match.end - match.start < 5 for match in matches("no money sell the horses", *texts, pause=3))


def test_a_misheard_phrase_and_a_single_word_count_for_less():
    exact, misheard = matches("the primary school years", "The primary school years.", "The primary cool years.")[:2]
    assert 1 == exact.strength > misheard.strength > 0
    assert matches("school", "The primary school years.")[0].strength < 0.6


@given(st.lists(st.text(), min_size=1, max_size=6), st.data())
def test_any_words_of_a_sentence_match_it(words, data):
    first = data.draw(st.integers(0, len(words) - 1))
    query = " ".join(words[first : data.draw(st.integers(first + 1, len(words)))])
    if normalise(query).strip():
        assert 0 < matches(query, " ".join(words))[0].strength <= 1
    else:
        assert not matches(query, "some words")
