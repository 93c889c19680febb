"""Served models, against a mock."""

import base64
import io
import traceback
from pathlib import Path

import numpy as np
import pytest
from chat_server import ChatServer, Reply, error, says
from PIL import Image

from avcap import UserError
from avcap.media.writer import write_video
from avcap.pretrained.answers import Refused

KEY = "sk-made-up-for-this-test"


@pytest.fixture(autouse=True)
def one_request_at_a_time(monkeypatch):
    """So that scripted replies meet the clips in order."""
    monkeypatch.setenv("AVCAP_SERVER_REQUESTS", "1")
    monkeypatch.setenv("AVCAP_SERVER_RETRIES", "2")


def pictures(request):
    urls = [part["image_url"]["url"] for part in request["messages"][0]["content"][:-1]]
    return [Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,")))) for url in urls]


def test_a_request_holds_the_frames_the_prompt_and_the_key(clips, predict, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    with ChatServer(says(" A dog\nruns. ")) as server:
        assert predict(clips[:1], "org/m:7b", server=server.url, prompt="Why?", frames=5) == [("A dog runs.", None)]
    [request] = server.requests
    assert (request["model"], request["key"], request["temperature"]) == ("org/m:7b", f"Bearer {KEY}", 0)
    assert request["messages"][0]["content"][-1] == {"type": "text", "text": "Why?"}
    assert [picture.size for picture in pictures(request)] == [(48, 32)] * 5


def test_a_large_picture_is_scaled_down_in_its_own_shape(predict):
    Image.linear_gradient("L").resize((1080, 1920)).save("tall.png")
    with ChatServer() as server:
        predict(["tall.png"], server=server.url)
    assert [picture.size for picture in pictures(server.requests[0])] == [(576, 1024)]


def test_requests_run_side_by_side_and_keep_their_clips(clips, predict, monkeypatch):
    with ChatServer() as server:
        in_turn = predict(clips, server=server.url)
    monkeypatch.delenv("AVCAP_SERVER_REQUESTS")
    with ChatServer(together=3) as server:
        assert predict(clips, server=server.url) == in_turn
    assert len(set(in_turn)) == len(server.requests) == 3


def test_blank_frames_are_not_shown_to_the_model(predict):
    black, content = np.zeros((32, 32, 3), np.uint8), np.tri(32, dtype=np.uint8)[..., None].repeat(3, 2) * 255
    write_video(Path("black.mp4"), [black] * 4, 4, None, 16_000)
    write_video(Path("late.mp4"), [black, black, content, content], 4, None, 16_000)
    with ChatServer(says("A triangle.")) as server:
        rows = predict(["black.mp4", "late.mp4"], server=server.url, frames=4)
    assert [row.caption for row in rows] == ["The picture is blank and black.", "A triangle."]
    assert [len(pictures(request)) for request in server.requests] == [2]


def test_it_waits_as_long_as_a_429_asks_and_retries_a_503(clips, predict):
    with ChatServer(Reply(429, headers={"Retry-After": "1"}), Reply(503), says("A dog.")) as server:
        assert predict(clips[:1], server=server.url) == [("A dog.", None)]
    assert server.requests[1]["time"] - server.requests[0]["time"] >= 1


def test_a_timeout_is_retried_and_then_reported(clips, predict, monkeypatch):
    monkeypatch.setenv("AVCAP_SERVER_TIMEOUT", "0.5")
    monkeypatch.setenv("AVCAP_SERVER_RETRIES", "1")
    with ChatServer(*[Reply(hangs=True)] * 3) as server:
        first, second = predict(clips[:2], "m", server=server.url)
    assert "timed out" in first.cause.reason
    assert second.caption.startswith("Picture")


@pytest.mark.parametrize(
    ("replies", "reason", "is_refusal"),
    [
        ([says(None, refusal="I cannot help.")], "the model refused: I cannot help", True),
        ([says("A man", "content_filter")], "the model refused: content filter", True),
        ([error(400, "Unsafe.", code="content_policy_violation")], "the model refused: Unsafe", True),
        ([says(" ")], "the model's answer is empty", True),
        ([error(400, "Too many images.")], "the server answered 400: Too many images", False),
        ([error(429, "Slow down.")] * 3, "the server answered 429: Slow down", False),
        ([Reply(body=b"<html>")], "the server's reply is not in the format of OpenAI's API", False),
        ([Reply(body={"choices": []})], "the server's reply is not in the format of OpenAI's API", False),
    ],
)
def test_one_clip_s_failure_costs_no_other_its_caption(replies, reason, is_refusal, clips, predict):
    with ChatServer(*replies) as server:
        (caption, cause), *others = predict(clips, server=server.url)
    assert (caption, cause.status, cause.reason, isinstance(cause, Refused)) == (None, "lost", reason, is_refusal)
    assert all(row.caption.startswith("Picture") for row in others)
    assert len(server.requests) == len(replies) + 2


def test_a_member_s_refusal_costs_a_fusion_only_that_clip(clips, predict):
    with ChatServer(says(None, refusal="No.")) as server:
        rows = predict(clips, "a", "b", server=server.url)
    assert [row.caption is None for row in rows] == [True, False, False]


def test_an_answer_that_is_cut_at_the_limit_is_marked(clips, predict):
    with ChatServer(says("A dog runs. It then", "length")) as server:
        assert predict(clips[:1], server=server.url) == [("A dog runs. …", None)]


def test_a_reasoning_model_gets_its_own_parameters_and_room_to_think(clips, predict):
    rejections = [error(400, "Unsupported.", param=name) for name in ("max_tokens", "temperature")]
    with ChatServer(*rejections, says("", "length"), says("<think>Hm.</think>A dog.")) as server:
        assert predict(clips[:2], server=server.url)[0].caption == "A dog."
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, 40, 40, 4136, 40]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401, f"Wrong key: {KEY[:9]}***"), "does not accept the key in OPENAI_API_KEY"),
        (error(404, f"No such model for {KEY}."), r"404: No such model for \[key\]. Check the model's name"),
        (error(500, f"Broken by {KEY}."), r"All 3 requests .* 500: Broken by \[key\]"),
    ],
)
def test_a_fault_of_the_server_stops_the_run_and_never_shows_the_key(reply, message, clips, predict, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ChatServer(*[reply] * 9) as server, pytest.raises(UserError, match=message) as raised:
        predict(clips, server=server.url)
    assert KEY[:9] not in "".join(traceback.format_exception(raised.value))


def test_frames_go_neither_through_a_redirect_nor_to_localhost_by_a_proxy(clips, predict, monkeypatch):
    with ChatServer() as other, ChatServer(Reply(307, headers={"Location": f"{other.url}/chat/completions"})) as server:
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(UserError, match="Redirects are not followed"):
            predict(clips[:1], server=server.url)
    assert not other.requests


def test_a_model_folder_sends_only_to_the_server_that_the_user_names(clips, opened, predict):
    with ChatServer() as theirs, ChatServer() as mine:
        opened("their-model", server=theirs.url, prompt="Why?").write_description(Path(), "server")
        with pytest.raises(UserError, match="give its address with --server"):
            predict(clips, ".")
        predict(clips[:1], ".", server=mine.url)
    assert not theirs.requests
    assert [(x["model"], x["messages"][0]["content"][-1]["text"]) for x in mine.requests] == [("their-model", "Why?")]


def test_the_model_must_be_named_if_the_server_has_several(opened):
    with ChatServer(models=("a", "b")) as server, pytest.raises(UserError, match="has 'a', 'b'"):
        opened(server=server.url)


@pytest.mark.parametrize("url", ["localhost:8000/secret", "http://me:secret@localhost", "http://localhost?key=secret"])
def test_a_faulty_address_is_refused_and_not_repeated(url, opened):
    with pytest.raises(UserError, match="address") as raised:
        opened("m", server=url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_the_usual_ways_to_write_an_address_are_one(path, opened):
    assert opened("m", server=f"http://localhost:8000{path}").server == "http://localhost:8000/v1"
