"""Reading collections of text, and keeping the answers out of them."""

import json

import pytest

from avcap.core.errors import UserError
from avcap.retrieval import collection
from avcap.retrieval.collection import gather, read_collection

SENTENCES = ["a man sings, then bows", "2 dogs run", "A cat naps"]


def read(tmp_path, text):
    (tmp_path / "texts").write_text(text, encoding="utf-8", newline="")
    return list(read_collection(str(tmp_path / "texts")).values())


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(SENTENCES),
        "\n".join(SENTENCES).replace(" ", "\xa0 "),
        "\ufeff# mine\r\n" + "\r\n\r\n".join(SENTENCES),
        "caption\n" + "\n".join(SENTENCES),
        "```\ncaption\n---\n" + "\n".join(SENTENCES) + "\n```",
        'My captions\n\nText\n"a man sings, then bows"\n2 dogs run\nA cat naps\n',
        "source;Caption\n" + "".join(f"web;{x}\n" for x in SENTENCES),
        json.dumps(SENTENCES, indent=1),
        json.dumps([{"caption": x} for x in SENTENCES]),
        "".join(json.dumps({"text": x}) + "\n" for x in SENTENCES),
        "".join(f"vid{n} {x}\n" for n, x in enumerate(SENTENCES)),
        "".join(f"{name}\t{x}\n" for name, x in zip("xyz", SENTENCES, strict=True)),
    ],
)
def test_sentences_keep_their_first_words_in_any_layout(tmp_path, text):
    assert read(tmp_path, text) == [[sentence] for sentence in SENTENCES]


def test_a_sentence_that_looks_like_a_header_drops_nothing(tmp_path):
    lines = [*SENTENCES * 3, "a slide, text", "a bird"]
    assert read(tmp_path, "\n".join(lines)) == [[line] for line in lines]


def test_the_captions_of_one_id_are_a_group(tmp_path):
    assert read(tmp_path, "id,caption\nx,a cat\ny,a dog\nx,a kitten\n") == [["a cat", "a kitten"], ["a dog"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "no captions"),
        ("id\nv1\nv2\n", "no captions"),
        ('["a cat", 3]', "sentences and other things"),
        ("a " * 9000, "line 1.*limit"),
    ],
)
def test_a_bad_collection_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_a_public_name_gives_the_training_captions_alone(tmp_path, monkeypatch):
    rows = "".join(f"video{n},caption {n}\n" for n in (0, 6512, 6513, 7010))
    (tmp_path / "all.csv").write_text(f"id,caption\n{rows}")
    (tmp_path / "msrvtt.yaml").write_text(f"layout: msrvtt\ncaptions: {tmp_path / 'all.csv'}")
    monkeypatch.setattr(collection, "public_datasets", lambda: {"msrvtt": tmp_path / "msrvtt.yaml"})
    assert read_collection("MSR-VTT") == {"video0": ["caption 0"], "video6512": ["caption 6512"]}


def test_a_public_set_whose_files_give_its_split_gives_the_training_captions_alone(tmp_path, monkeypatch):
    for split in ("train", "val", "test"):
        (tmp_path / f"{split}.csv").write_text(f"id,caption\n{split}1,a sound in {split}\n")
    (tmp_path / "sounds.yaml").write_text(f"captions: {[str(file) for file in tmp_path.glob('*.csv')]}")
    monkeypatch.setattr(collection, "public_datasets", lambda: {"sounds": tmp_path / "sounds.yaml"})
    assert read_collection("sounds") == {"train1": ["a sound in train"]}


def test_the_data_sets_own_clips_are_left_out_but_not_strangers_with_their_ids(tmp_path):
    (tmp_path / "more.csv").write_text("id,caption\n1,A cat.\n2,a dog\n2,a puppy\n3,a ship\n4,a cow\n")
    groups = gather([str(tmp_path / "more.csv")], {"1": ["a cat"]}, {"2": ["a dog"], "3": ["a hen"]})
    assert groups == [["a cat"], ["a ship"], ["a cow"]]


def test_held_out_captions_without_their_ids_are_refused(tmp_path):
    held_out = {f"clip{n}": [f"a secret about {'x' * n}"] for n in range(1, 21)}
    (tmp_path / "more.txt").write_text("\n".join(own[0].title() for own in held_out.values()))
    with pytest.raises(UserError, match="holds 20 of the 20 captions that only validation and test clips have"):
        gather([str(tmp_path / "more.txt")], {"1": ["a cat"]}, held_out)


def test_too_many_captions_and_too_few_groups_are_refused(tmp_path, monkeypatch):
    (tmp_path / "one.csv").write_text("id,caption\nx,a cat\nx,a kitten\n")
    with pytest.raises(UserError, match="all of one clip"):
        gather([str(tmp_path / "one.csv")], {}, {})
    monkeypatch.setattr(collection, "MAX_CAPTIONS", 1)
    with pytest.raises(UserError, match="the limit is 1"):
        gather([str(tmp_path / "one.csv")], {}, {})
