"""Sampling the default captioner's candidates, and when they are reranked."""

from pathlib import Path

import pytest
import tiny_captioners as tiny
import torch
from transformers import AttentionInterface, AutoTokenizer, SmolVLMForConditionalGeneration

from avcap.kernels.attention import two_products
from avcap.plan.experiment import Plan
from avcap.pretrained.answers import ends_in_abbreviation
from avcap.pretrained.frames import RerankedFrames
from avcap.pretrained.prompts import SHORT_CAPTION
from avcap.pretrained.short_caption import ShortCaptionSampler

END = 5
AttentionInterface.register("avcap_two_products", two_products)


def sampled(end_bias, attention="sdpa", clips=slice(None)):
    """A tiny model, three prompts and their candidates. The only special token that it writes is the last."""
    folder = tiny.smolvlm(Path("model"))
    model = SmolVLMForConditionalGeneration.from_pretrained(folder, attn_implementation=attention).eval()
    model.generation_config.eos_token_id = END
    model.lm_head.bias = torch.nn.Parameter(torch.tensor([-99.0] * END + [end_bias] + [0] * 58))
    tokenizer, prompts = AutoTokenizer.from_pretrained(folder), torch.randn(3, 7, 16)[clips]
    with torch.no_grad():
        return model, tokenizer, prompts, ShortCaptionSampler(tokenizer, model, 6).sample(prompts)


@pytest.mark.parametrize("attention", ["sdpa", "avcap_two_products"])
def test_each_sample_has_the_probability_that_it_has_alone(attention):
    model, tokenizer, prompts, candidates = sampled(2, attention)
    assert len({len(answer.text.split()) for own in candidates for answer, _ in own}) > 2
    for prompt, own in zip(prompts, candidates, strict=True):
        assert len(set(own)) > 3
        for answer, logprob in own:
            tokens = torch.tensor(tokenizer.encode(answer.text) + [END] * (not answer.is_cut_off))
            embedded = torch.cat([prompt, model.get_input_embeddings()(tokens[:-1])])
            logprobs = model(inputs_embeds=embedded[None]).logits[0, len(prompt) - 1 :].log_softmax(-1)
            assert logprobs.gather(1, tokens[:, None]).sum().item() == pytest.approx(logprob, abs=1e-3)


def test_a_clip_s_samples_do_not_depend_on_its_batch():
    together, alone = sampled(2)[-1][2], sampled(2, clips=slice(2, 3))[-1][0]
    assert [x.answer for x in together] == [x.answer for x in alone]


@pytest.mark.parametrize(("bias", "words"), [(99, SHORT_CAPTION.min_tokens), (-99, SHORT_CAPTION.max_tokens)])
def test_a_caption_keeps_to_its_least_and_greatest_length(bias, words):
    answers = [answer for own in sampled(bias)[-1] for answer, _ in own]
    assert {(len(answer.text.split()), answer.is_cut_off) for answer in answers} == {(words, bias < 0)}


@pytest.mark.parametrize("text", ["A talk by Dr.", "A film of John F.", "A sign says 3."])
def test_a_full_stop_after_an_abbreviation_does_not_end_a_caption(text):
    assert ends_in_abbreviation(text)
    assert not any(ends_in_abbreviation(text + rest) for rest in (" Lee.", " Lee!", "<end_of_utterance>"))


@pytest.mark.parametrize("change", [{}, {"prompt": "Why?"}, {"length": "long"}, {"weights": "another/model"}])
def test_only_the_default_model_and_request_need_the_reranker(change):
    system = Plan({"systems": [{"captioner": "smolvlm2", **change}]}, "unused").systems["smolvlm2"]
    assert isinstance(system.encoders["frames"], RerankedFrames) == (not change)
