"""A model on a server that speaks OpenAI's chat completions API, as vLLM, Ollama and llama.cpp do."""

import base64
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import urlsplit

import openai
from PIL import Image
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from avcap.core.clips import Unavailable
from avcap.core.errors import UserError, some
from avcap.core.settings import Settings, validated
from avcap.pretrained.answers import Answer, Refused, caption_of
from avcap.pretrained.prompts import Prompting

KEY_VARIABLE = "OPENAI_API_KEY"
CONNECT_SECONDS = 10
REASONING_TOKENS = 4096  # added to the limit for a model that spends all of it before it starts to answer
REFUSAL_CODES = ("content_filter", "content_policy_violation")  # of an HTTP 400


class Limits(Settings):
    """Each is read from the environment variable of its name. None of them changes a caption."""

    AVCAP_SERVER_REQUESTS: PositiveInt = 8  # at a time
    AVCAP_SERVER_RETRIES: NonNegativeInt = 5
    AVCAP_SERVER_TIMEOUT: PositiveFloat = 300  # seconds; a small server queues requests, and answers one at a time


class Server:
    """The `openai` client does the retrying: after timeouts, 408, 409, 429 and 5xx, and as long as Retry-After says."""

    def __init__(self, url: str, model: str = "") -> None:
        self._url, self._model = url, model
        self._limits = validated(Limits, {name: os.environ[name] for name in Limits.model_fields if os.getenv(name)})
        self._key = os.getenv(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{KEY_VARIABLE} holds characters that cannot be part of a key.")
        is_local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",  # the client demands one, though local servers do not
            max_retries=self._limits.AVCAP_SERVER_RETRIES,
            timeout=openai.Timeout(self._limits.AVCAP_SERVER_TIMEOUT, connect=CONNECT_SECONDS),
            # Frames go only to the address that the user gave: not where it redirects, nor to localhost by a proxy.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
        )
        self._rejected: set[str] = set()  # the parameters that this model does not take

    def only_model(self) -> str:
        try:
            with self._explaining_failures():
                names = [model.id for model in self._client.models.list()]
        except Unavailable as cause:
            raise UserError(f"Cannot list the models at {self._url}: {cause.reason}. Name one with --model.") from None
        if len(names) != 1:
            raise UserError(f"Name a model with --model. The server at {self._url} has {some(names) or 'none'}.")
        return names[0]

    def answer(self, clips: Sequence[Sequence[Image.Image]], prompting: Prompting) -> list[Answer | Unavailable]:
        # Unlike an executor, this pool does not wait for running requests, so Ctrl-C takes effect at once.
        with ThreadPool(min(len(clips), self._limits.AVCAP_SERVER_REQUESTS)) as pool:
            answers = list(pool.imap(partial(self._answer_one, prompting=prompting), clips))
        failures = [x for x in answers if isinstance(x, Unavailable) and not isinstance(x, Refused)]
        if len(failures) == len(clips) > 1:  # the server is at fault, so the next batch would fail too
            raise UserError(f"All {len(clips)} requests of a batch to {self._url} failed: {failures[0].reason}.")
        return answers

    def _answer_one(self, frames: Sequence[Image.Image], prompting: Prompting) -> Answer | Unavailable:
        content = [*map(_image_part, frames), {"type": "text", "text": prompting.text}]
        try:
            with self._explaining_failures():
                answer = self._complete(content, prompting.max_tokens)
                if answer.is_cut_off and not caption_of(answer):
                    answer = self._complete(content, prompting.max_tokens + REASONING_TOKENS)
                return answer
        except Unavailable as cause:
            return cause

    def _complete(self, content: list[Any], max_tokens: int) -> Answer:
        # OpenAI's reasoning models take neither `max_tokens` nor a temperature, and say so. Other servers need both.
        rejected = set(self._rejected)
        options: dict[str, Any] = {"max_completion_tokens" if "max_tokens" in rejected else "max_tokens": max_tokens}
        if "temperature" not in rejected:
            options["temperature"] = 0
        try:
            reply = self._client.chat.completions.create(
                model=self._model, messages=[{"role": "user", "content": content}], **options
            )
        except openai.BadRequestError as error:
            if error.param not in {"max_tokens", "temperature"} - rejected:
                raise
            self._rejected.add(error.param)
            return self._complete(content, max_tokens)
        choice = reply.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise Refused(f"the model refused: {self._quoted(choice.message.refusal or 'content filter')}")
        return Answer((choice.message.content or "").strip(), is_cut_off=choice.finish_reason == "length")

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        """Raises UserError for what all requests would meet, and Unavailable for the rest.

        Neither is chained to the client's own error, whose text may hold the key.
        """
        try:
            yield
        except openai.APITimeoutError:
            seconds = self._limits.AVCAP_SERVER_TIMEOUT
            raise Unavailable("lost", f"the server timed out (AVCAP_SERVER_TIMEOUT is {seconds:g} s)") from None
        except openai.APIConnectionError as error:
            raise Unavailable("lost", f"the connection failed: {self._quoted(error.__cause__ or error)}") from None
        except openai.APIStatusError as error:
            raise self._status_failure(error) from None
        except (openai.APIError, ValueError, LookupError, TypeError, AttributeError):  # the client checks no reply
            raise Unavailable("lost", "the server's reply is not in the format of OpenAI's API") from None

    def _status_failure(self, error: openai.APIStatusError) -> Exception:
        status, body = error.status_code, error.body
        said = self._quoted(body.get("message") or body.get("detail", body) if isinstance(body, dict) else body or "")
        if status == 401:  # its message tends to quote parts of the key
            fault = f"does not accept the key in {KEY_VARIABLE}" if self._key else f"needs a key in {KEY_VARIABLE}"
            return UserError(f"The server at {self._url} {fault}.")
        if status < 400 or status in (404, 405):
            return UserError(
                f"The server at {self._url} answered {status}: {said}. Check the model's name and the address, "
                "which usually ends in /v1. Redirects are not followed."
            )
        if error.code in REFUSAL_CODES:
            return Refused(f"the model refused: {said}")
        return Unavailable("lost", f"the server answered {status}: {said}")

    def _quoted(self, said: object) -> str:
        """A server's words, fit for a message: short, on one line, and without the key."""
        text = str(said).replace(self._key, "[key]") if self._key else str(said)
        return "".join(filter(str.isprintable, " ".join(text.split())))[:300].rstrip(".")


def _image_part(frame: Image.Image) -> dict[str, Any]:
    """Frames go as images, which all of these servers take. Few take video."""
    jpeg = io.BytesIO()
    frame.save(jpeg, "JPEG", quality=90)
    url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
