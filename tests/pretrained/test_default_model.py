"""The default captioner. These tests download it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from transformers import AutoProcessor

import avcap
from avcap.media.writer import write_video
from avcap.pretrained.answers import Answer
from avcap.pretrained.reranking import Reranker
from avcap.pretrained.short_caption import Candidate
from avcap.pretrained.smolvlm import SmolVlm
from avcap.pretrained.weights import DEFAULT_WEIGHTS, RERANKER_WEIGHTS, captioner_folder
from avcap.settings.hardware import Hardware

pytestmark = pytest.mark.slow


def test_with_no_model_the_hub_s_captioner_describes_each_file(tmp_path):
    pictures = {colour: Image.new("RGB", (128, 96), "white") for colour in ("red", "blue")}
    for colour, picture in pictures.items():
        ImageDraw.Draw(picture).polygon([(64, 18), (34, 78), (94, 78)], colour)
    write_video(tmp_path / "a.mp4", [np.asarray(pictures["red"])], 2, None, 16_000)
    pictures["blue"].save("b.png")
    first, second = avcap.caption(["a.mp4", "b.png"], threads=1).captions
    assert "red" in first.caption.lower()
    assert "blue" in second.caption.lower()


def test_the_reranker_takes_the_finished_caption_that_fits_unless_it_is_very_unlikely():
    picture = Image.new("RGB", (128, 128), "white")
    ImageDraw.Draw(picture).polygon([(64, 18), (24, 98), (104, 98)], "red")
    wrong, right = Answer("A dog runs on the beach."), Answer("A red triangle on a white background.")
    unfinished = Answer("A red triangle on a", is_cut_off=True)
    lists = [
        [(wrong, -5), (right, -10)],
        [(wrong, -5), (right, -500)],
        [(unfinished, 0), (wrong, -5)],
        [(unfinished, 0)],
    ]
    candidates = [[Candidate(*pair) for pair in own] for own in lists]
    chosen = Reranker(RERANKER_WEIGHTS, Hardware().start()).choose([[picture]] * 4, candidates)
    assert chosen == [right, wrong, wrong, unfinished]


def test_the_prompt_is_that_of_the_model_s_own_processor():
    pytest.importorskip("num2words", reason="the processor needs it")
    processor = AutoProcessor.from_pretrained(DEFAULT_WEIGHTS, do_image_splitting=False)
    content = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": "What is it?"}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    expected = processor(text=text, images=[[Image.new("RGB", (8, 8))] * 2], return_tensors="pt").input_ids
    model = SmolVlm(captioner_folder(DEFAULT_WEIGHTS), Hardware().start())
    assert model.prompt(2, "What is it?").tolist() == expected.tolist()
