import json
import random
import unicodedata

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

import avcap
from avcap.commands.score import command
from avcap.core.clips import Clip, Dataset, Source
from avcap.decoding.generate import generate
from avcap.kernels.runtime import Runtime
from avcap.metrics.language import is_english
from avcap.metrics.scripts import count_words, join_tokens, split_joined
from avcap.metrics.tokenizer import tokenize, tokenize_english
from avcap.models.trained_model import Input
from avcap.models.vocabulary import RESERVED, Vocabulary
from avcap.plan.lengths import length_limits
from avcap.settings.captioner import ModelSettings, Reading, SearchSettings, TrainingSettings
from avcap.training.fit import TrainingData, fit

# A sentence takes one alternative from each part.
PARTS = {
    "zh": ["一个男人|两个女孩|一只猫", "在|正在", "房间里|沙发上|公园里|", "弹吉他|睡觉|跳舞|看3D电影"],
    "de": ["Ein Bär |Zwei Mädchen |Eine Katze ", "läuft |schläft müde |tanzt ", "über die |auf der ", "Straße|Brücke"],
}
SACREBLEU_TOKENIZERS = {"zh": "zh", "de": "13a"}


def sentence(language, draw, subject=None):
    subjects, *others = (part.split("|") for part in PARTS[language])
    return (draw.choice(subjects) if subject is None else subjects[subject]) + "".join(map(draw.choice, others))


def peer_bleu(language, captions, references):
    columns = list(zip(*(references[clip] for clip in captions), strict=True))
    peer = sacrebleu.BLEU(tokenize=SACREBLEU_TOKENIZERS[language], lowercase=True, smooth_method="none")
    return peer.corpus_score(list(captions.values()), columns).score / 100


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("男人用iPhone 12拍照，然后（笑）。", "男 人 用 iphone 12 拍 照 然 后 笑"),
        ("𠮷さんがｹｰｷを３個", "𠮷 さ ん が ケ ー キ を 3 個"),
        ("ผู้ชายเล่น", "ผู้ ช า ย เ ล่ น"),
        ("བོད་སྐད།", "བོ ད ་ སྐ ད"),
        ("남자가 TV를 본다.", "남자가 tv를 본다"),
        ("Кто-то ловит м’яч!", "кто-то ловит м'яч"),
        ("एक आदमी है।", "एक आदमी है"),
        ("ಒಬ್ಬ ಮನುಷ್ಯ.", "ಒಬ್ಬ ಮನುಷ್ಯ"),
        ("مردی می\u200cنوازد، خوب؟", "مردی می\u200cنوازد خوب"),
        ("¿Qué hace? „Er läuft“, l’homme, İki", "qué hace er läuft l'homme iki"),
    ],
)
def test_known_captions(caption, tokens):
    assert tokenize(caption) == tokens.split()
    assert tokenize(join_tokens(tokens.split())) == tokens.split()
    assert split_joined(join_tokens(tokens.split())) == tokens.split()
    assert count_words(caption) == len(tokens.split())


@given(st.text() | st.text("aäÉ한글が ้ผ男,’-"))
def test_composed_and_decomposed_text_have_the_same_tokens(text):
    for split in tokenize, tokenize_english:
        assert split(unicodedata.normalize("NFD", text)) == split(unicodedata.normalize("NFC", text))


@pytest.mark.parametrize(
    ("captions", "expected"),
    [
        ("A man plays 象棋 in a park with a friend and a dog|two men are playing a board game at a table", True),
        ("bin blue at f two now|lay green by z nine soon|place red with q one again", True),
        ("dog barking|rain falling|chainsaw|rooster crowing", True),
        ("minecraft gameplay", True),
        ("Ein Mann spielt Gitarre", False),
        ("Een man speelt gitaar in de keuken|Een hond is in het park aan het rennen", False),
        ("Un hombre toca la guitarra|Una mujer corta un tomate en la cocina", False),
        ("Un homme joue de la guitare sur une table|Une femme coupe un oignon", False),
        ("Seorang pria bermain gitar", False),
        ("猫", False),
        ("a man is playing a guitar|a cat is on the sofa|一只猫在睡觉", False),
    ],
)
def test_english_is_recognised(captions, expected):
    assert is_english({"clip": captions.split("|")}) == expected


@pytest.mark.parametrize("language", PARTS)
def test_a_model_trains_and_its_bleu_is_sacrebleus(language):
    draw, random_numbers = random.Random(0), np.random.default_rng(0)
    captions = {str(n): [sentence(language, draw, n % 3) for _ in range(4)] for n in range(45)}
    features = {i: [np.float32(np.eye(3)[[int(i) % 3]] + 0.05 * random_numbers.normal(size=3))] for i in captions}
    train, val = ({i: captions[i] for i in ids} for ids in (list(captions)[:33], list(captions)[33:]))
    data = TrainingData([Input(name="x", width=3, features={}, reading=Reading())], features, train, val)
    runtime, model = Runtime.start("cpu", "float32", 1), ModelSettings(cells=32, embedding=16, attention=8)
    system = fit(data, model, TrainingSettings(max_epochs=20, batch_clips=8, learning_rate=0.02), runtime).system

    lists = generate(system, {i: features[i] for i in val}, SearchSettings(nbest=1, beam=2), runtime)
    generated = {clip: found[0].caption for clip, found in lists}
    subjects = PARTS[language][0].lower().split("|")
    assert all(caption.startswith(subjects[int(clip) % 3]) for clip, caption in generated.items())
    assert (" " in "".join(generated.values())) == (language == "de")
    bleu = avcap.score(generated, val).scores["bleu4"]
    assert bleu > 0.3
    assert bleu == pytest.approx(peer_bleu(language, generated, val), abs=1e-6)


@pytest.fixture
def chinese():
    draw = random.Random(0)
    references = {str(n): [sentence("zh", draw) + "。" for _ in range(3)] for n in range(20)}
    return references, {clip: sentence("zh", draw) for clip in references}


def test_meteor_is_said_not_to_apply(chinese, write_lines, capsys):
    references, captions = chinese
    path = write_lines("references.jsonl", [{"id": i, "caption": x} for i, own in references.items() for x in own])
    ours = write_lines("ours.jsonl", [{"id": i, "caption": text} for i, text in captions.items()])
    command([ours], path, as_json=True)
    row = json.loads(capsys.readouterr().out)
    assert (row["meteor"], row["meteor_low"]) == (None, None)
    assert "METEOR does not apply" in row["note"]
    assert "tok:unicode-1|meteor:none" in row["signature"]
    assert min(row["bleu4"], row["rouge_l"], row["cider"]) > 0.2
    command([ours, ours], path)
    assert capsys.readouterr().out.splitlines()[3].count("p=") == 3
    assert avcap.score(captions, references, metrics=["meteor"]).scores == {"meteor": None}


def test_pycocoevalcaps_tokeniser_can_be_asked_for():
    references = {"a": ["一个 男人 在 弹 吉他"], "b": ["小猫 在 睡觉"]}
    found = avcap.score(
        {"a": "一个 男人 在 弹 钢琴", "b": "小猫 在 睡觉"}, references, tokenizer="ptb", metrics=["bleu1"]
    )
    assert found.scores["bleu1"] == pytest.approx(7 / 8)
    assert "tok:ptb" in found.signature


def test_official_scores_agree_in_other_languages(java, chinese):
    references, captions = chinese
    assert avcap.score(captions, references, official=True).scores == pytest.approx(
        avcap.score(captions, references).scores
    )


def test_a_foreign_word_in_english_scores_as_in_pycocoevalcap(java, corpus):
    references, captions = corpus
    references, captions = references | {"x": ["a man plays 象棋 § here"]}, captions | {"x": "a man plays 象棋 § there"}
    ours, theirs = (avcap.score(captions, references, metrics=["bleu4", "cider"], official=x) for x in (False, True))
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-9)


def test_decomposed_accents_change_neither_scores_nor_the_signature():
    draw = random.Random(0)
    references = {str(n): [sentence("de", draw)] for n in range(5)}
    captions = {clip: sentence("de", draw) for clip in references}
    decomposed = {clip: [unicodedata.normalize("NFD", text)] for clip, [text] in references.items()}
    assert avcap.score(captions, decomposed) == avcap.score(captions, references)


@pytest.mark.parametrize("utility", ["bleu", "cider", "meteor"])
def test_mbr_finds_agreement_without_spaces(utility, write_lines, caplog):
    lists = {"a": ["飞机起飞", "一个男人在弹吉他", "一个男人在弹钢琴", "男人正在弹吉他"], "b": ["猫在睡觉"]}
    rows = [{"id": i, "hypotheses": [{"caption": x, "logprob": -1} for x in own]} for i, own in lists.items()]
    assert avcap.mbr(write_lines("lists.jsonl", rows), utility)["a"] == "一个男人在弹吉他"
    assert ("METEOR is made for English" in caplog.text) == (utility == "meteor")


@pytest.mark.parametrize(("words", "caption"), [("人 在 3d tv", "人在3d tv"), ("男人 在 跑", "男人 在 跑")])
def test_only_a_stored_vocabulary_of_chinese_words_keeps_its_spaces(words, caption):
    vocabulary = Vocabulary(words.split())
    assert vocabulary.decode(range(RESERVED, len(vocabulary))) == caption
    assert vocabulary.words_of(caption) == words.split()


def test_length_limits_count_characters():
    dataset = Dataset([Clip("a", Source(""), Source(""), "train")], {"a": ["一个男人在弹吉他，" * 5]})
    assert length_limits([dataset])["training"] == {"max_words": 60}
