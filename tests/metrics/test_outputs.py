import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.formats.outputs import Hypothesis, NbestFile, read_output, write_captions, write_nbest

hypotheses = st.lists(st.builds(Hypothesis, st.text(), st.floats(max_value=0)), min_size=1, max_size=3)


@given(st.dictionaries(st.text(min_size=1).filter(lambda clip: clip == clip.strip()), hypotheses, max_size=4))
def test_what_is_written_is_read_back(tmp_path_factory, lists):
    path = tmp_path_factory.mktemp("outputs") / "system.jsonl"
    firsts = {clip: found[0].caption for clip, found in lists.items()}
    write_nbest(path, lists.items())
    assert dict(NbestFile(path)) == lists
    assert read_output(path) == firsts
    write_captions(path, firsts.items())
    assert read_output(path) == firsts


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"id": 1, "caption": "a café"}\r\n\r\n{"ID": " 2", "Caption": null}',
        '{"id": "1", "caption": "a café"}\r{"id": "2", "hypotheses": []}\r',
        '[{"image_id": 1, "caption": "a café"},\n {"image_id": 2.0, "caption": ""}]',
        '{\n "1": "a café",\n "2": ""\n}',
        "My system\nID;Caption\n1;a café\n2;\n",
    ],
)
def test_other_layouts(tmp_path, text):
    (tmp_path / "system").write_bytes(text.encode())
    assert read_output(tmp_path / "system") == {"1": "a café", "2": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"id": "a", "caption": "x"}\n{"id": "a", "caption": "y"}', "more than one entry for 'a'"),
        (b'{"a": "x", "a": "y"}', "more than one entry for 'a'"),
        (b'{"id": "a", "caption": "x"}\n{"id": "b", "capt', "line 2 is not valid JSON"),
        (b'{"id": "a", "hypotheses": [{"caption": "x"}]}', "line 1 is not of the form"),
        (b'{"id": "a", "hypotheses": [{"caption": "x", "logprob": NaN}]}', "log-probability of 'a' is nan"),
        (b'{"id": "a", "caption": ["x", "y"]}', "not text"),
        (b'{"id": null, "caption": "x"}', "the id must be"),
        (b'{"id": "a", "caption": "caf\xe9"}', "not UTF-8"),
        (b"a man is cooking\n", "must be CSV"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "system").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_output(tmp_path / "system")
