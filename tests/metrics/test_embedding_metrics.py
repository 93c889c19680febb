"""BERTScore and the score without references, on tiny networks."""

import wave

import numpy as np
import pytest
import torch
import transformers as hub
from builders import counting_video
from tiny_towers import SENTENCES, WORDS, save_agreeing_siglip, save_bert, save_xclip

import avcap
from avcap.decoding.mbr import make_utility
from avcap.formats.store import Store
from avcap.metrics.catalog import describe_column, find_metric
from avcap.metrics.scorer import Scorer
from avcap.metrics.sentences import Sentences
from avcap.settings.scoring import MbrSettings

CAPTIONS = [*SENTENCES[:40:7], "red", f" {SENTENCES[0]} zebra "]
REFERENCES = {str(n): SENTENCES[n * 5 : n * 5 + 1 + n % 3] for n in range(len(CAPTIONS))}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    save_bert(folder := tmp_path_factory.mktemp("models") / "tiny.bert")
    return folder


def bertscores(folder, references, captions):
    [scores] = Scorer(references, [f"bertscore={folder}#2"]).sentences(list(references), captions).values()
    return scores


def test_bertscore_equals_the_package(bert):
    peer = pytest.importorskip("bert_score")
    _, _, expected = peer.score(CAPTIONS, list(REFERENCES.values()), model_type=str(bert), num_layers=2)
    assert bertscores(bert, REFERENCES, CAPTIONS) == pytest.approx(expected.numpy(), abs=2e-4)


def test_bertscore_is_its_equation(bert):
    model, tokenizer = hub.AutoModel.from_pretrained(bert), hub.AutoTokenizer.from_pretrained(bert)

    @torch.no_grad()
    def f1(*pair):
        x, y = (
            model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states[2] for text in pair
        )
        cosines = torch.cosine_similarity(x[0, :, None], y, dim=-1)
        precision, recall = cosines.amax(1)[1:-1].mean(), cosines.amax(0)[1:-1].mean()
        return float(2 * precision * recall / (precision + recall))

    expected = [max(f1(x, y) for y in own) for x, own in zip(CAPTIONS, REFERENCES.values(), strict=True)]
    assert bertscores(bert, REFERENCES, CAPTIONS) == pytest.approx(expected, abs=2e-4)
    assert bertscores(bert, {"a": ["red"], "b": ["red " * 200]}, ["", "red " * 300]) == pytest.approx([0, 1], abs=1e-3)


def test_the_bertscore_matrix_equals_scoring_each_pair(bert, monkeypatch):
    monkeypatch.setattr("avcap.embedding_metrics.bertscore.SIMILARITIES_AT_ONCE", 2000)
    matrix = make_utility(f"bertscore={bert}#2", MbrSettings())(Sentences(CAPTIONS))
    pairs = [(x, y) for x in CAPTIONS for y in CAPTIONS]
    expected = bertscores(bert, {str(n): [y] for n, (_, y) in enumerate(pairs)}, [x for x, _ in pairs])
    assert matrix.ravel() == pytest.approx(expected, abs=1e-4)


def test_a_score_is_named_and_signed_for_its_model(bert):
    found = avcap.score(dict(zip(REFERENCES, CAPTIONS, strict=True)), REFERENCES, metrics=[f"bertscore={bert}#2"])
    assert list(found.scores) == ["bertscore-tiny-bert-L2"]
    assert "|bertscore-tiny-bert-L2:tiny.bert#2+" in found.signature
    assert describe_column("bertscore-tiny-bert-L2").title == "BERTScore (tiny-bert-L2)"
    before = find_metric(f"bertscore={bert}#2").identity
    (bert / "notes.txt").write_text("changed")
    assert find_metric(f"bertscore={bert}#2").identity != before


def test_the_english_model_is_not_used_for_chinese():
    found = avcap.score({"a": "猫在睡觉"}, {"a": ["小猫睡觉"]}, metrics=["bertscore"])
    assert found.scores == {"bertscore": None}
    assert "bertscore=MODEL" in found.note


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bertscore={}", "Say which layer"),
        ("bertscore={}#9", "layers 1 to 3"),
        ("bertscore={}#last", "Say which layer"),
        ("cider={}", "NAME is one of bertscore"),
        ("siglip2_score", "avcap features --encoder siglip2 --set max_vectors=8"),
    ],
)
def test_mistakes_are_explained(bert, spec, message):
    with pytest.raises(avcap.UserError, match=message):
        avcap.score({"a": "red"}, {"a": ["red"]}, metrics=[spec.format(bert)])


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name, frames in ("a", 24), ("b", 96):
        counting_video(folder / f"{name}.mp4", frames)
    return folder


@pytest.fixture(scope="module", params=["siglip2", "xclip"])
def similarity(request, videos, tmp_path_factory):
    """A spec, a file of features, and the score that transformers' text tower gives each clip and each of CAPTIONS."""
    folder, encoder = tmp_path_factory.mktemp("models") / "tiny", request.param
    model = (save_agreeing_siglip if encoder == "siglip2" else save_xclip)(folder)
    sampling = {"max_vectors": 8} if encoder == "siglip2" else {}
    avcap.features(sorted(videos.glob("*.mp4")), encoder, folder.parent / "f.h5", weights=str(folder), **sampling)
    texts = []
    for caption in CAPTIONS:
        ids = [WORDS.index(word if word in WORDS else "<unk>") for word in [*caption.split(), "<end>"]]
        ids = ids + [0] * (16 - len(ids)) if encoder == "siglip2" else [1, *ids]
        texts.append(model.get_text_features(torch.tensor([ids])).pooler_output[0].detach())
    with Store(folder.parent / "f.h5") as store:
        clips = {i: torch.nn.functional.normalize(torch.tensor(store[i][:])).mean(0) for i in store}
    expected = {i: 2.5 * torch.cosine_similarity(torch.stack(texts), x).clamp(0).numpy() for i, x in clips.items()}
    return f"{encoder}_score={folder}", folder.parent / "f.h5", expected


def test_a_score_without_references(similarity, videos):
    spec, features, expected = similarity
    best = {clip: CAPTIONS[scores.argmax()] for clip, scores in expected.items()}
    mean = np.mean([scores.max() for scores in expected.values()])
    assert mean > 0
    for source in {"features": [features]}, {"media": videos}:
        [score] = avcap.score(best, metrics=[spec], **source).scores.values()
        assert score == pytest.approx(mean, abs=5e-3)


def test_as_a_utility_it_picks_the_caption_nearest_the_clip(similarity, write_lines):
    spec, features, expected = similarity
    hypotheses = [{"caption": caption, "logprob": -rank} for rank, caption in enumerate(CAPTIONS)]
    lists = write_lines("lists.jsonl", [{"id": f"{clip}.mp4", "hypotheses": hypotheses} for clip in expected])
    best = {f"{clip}.mp4": CAPTIONS[scores.argmax()] for clip, scores in expected.items()}
    assert avcap.mbr(lists, spec, features=[features]) == best


def test_spans_and_missing_clips(similarity, videos, tmp_path):
    spec, features, _ = similarity
    whole, span = (avcap.score({clip: "red"}, metrics=[spec], media=videos) for clip in ("b", "b_0_end"))
    assert whole.scores == span.scores
    for source, message in ({"features": [features]}, "no features for 1"), ({"media": videos}, "no file for 1"):
        with pytest.raises(avcap.UserError, match=message):
            avcap.score({"a": "red", "z": "red"}, metrics=[spec], **source)
    (tmp_path / "cut.mp4").write_bytes(b"not a video")
    with pytest.raises(avcap.UserError, match=r"Cannot read .*cut\.mp4"):
        avcap.score({"cut": "red"}, metrics=[spec], media=tmp_path)
    with pytest.raises(avcap.UserError, match="needed for cider"):
        avcap.score({"a": "red"}, metrics=[spec, "cider"], media=videos)


def test_a_clip_without_pictures_scores_0_and_is_named(similarity, tmp_path):
    with wave.open(str(tmp_path / "sound.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(32_000))
    found = avcap.score({"sound": "red"}, metrics=[similarity[0]], media=tmp_path)
    assert list(found.scores.values()) == [0]
    assert "without pictures" in found.note
