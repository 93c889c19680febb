"""A Whisper and a sound classifier that are small enough to build in a test."""

import json

import numpy as np
import torch
import transformers as hub
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CONTROLS = ["endoftext", "startoftranscript", "en", "de", "transcribe", "nospeech", "notimestamps"]
TOKEN = {name: 256 + n for n, name in enumerate(CONTROLS)}
PITCHES = {"Hum": 150, "Beep, bleep": 1200, "Speech": 5000}


def save_whisper(folder):
    """With seeded weights, and a token for each byte."""
    torch.manual_seed(0)
    sizes = {"d_model": 24, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 8, "decoder_ffn_dim": 32}
    ids = {f"{name}_token_id": TOKEN["endoftext"] for name in ("pad", "bos", "eos")}
    ids["decoder_start_token_id"] = TOKEN["startoftranscript"]
    config = hub.WhisperConfig(**sizes, **ids, vocab_size=256 + len(CONTROLS), init_std=0.3, begin_suppress_tokens=[])
    hub.WhisperForConditionalGeneration(config).save_pretrained(folder)
    generation = ids | {
        "alignment_heads": [[1, 0], [1, 3]],
        "lang_to_id": {"<|en|>": TOKEN["en"], "<|de|>": TOKEN["de"]},
        "task_to_id": {"transcribe": TOKEN["transcribe"]},
        "no_timestamps_token_id": TOKEN["notimestamps"],
        "suppress_tokens": [1, TOKEN["nospeech"]],
    }
    (folder / "generation_config.json").write_text(json.dumps(generation))
    tokenizer = Tokenizer(models.BPE({x: n for n, x in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{name}|>" for name in CONTROLS])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def pitched(label, seconds):
    return (8000 * np.sin(2 * np.pi * PITCHES[label] * np.arange(round(seconds * 16_000)) / 16_000)).astype(np.int16)


def save_classifier(folder):
    """An Audio Spectrogram Transformer that is trained here to tell the `PITCHES` apart by their first 0.2 s."""
    torch.manual_seed(0)
    shape = {"num_mel_bins": 32, "max_length": 16}
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    extractor = hub.ASTFeatureExtractor(**shape)
    model = hub.ASTForAudioClassification(hub.ASTConfig(**shape, **sizes, id2label=dict(enumerate(PITCHES))))
    rng, labels = np.random.default_rng(0), torch.arange(len(PITCHES)).repeat(3)
    waves = [pitched(x, 0.2) / 32_768 + rng.normal(0, noise, 3200) for noise in (0, 1e-4, 3e-3) for x in PITCHES]
    inputs = extractor(waves, sampling_rate=16_000, return_tensors="pt")
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(40):
        optimiser.zero_grad()
        model(**inputs, labels=labels).loss.backward()
        optimiser.step()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return folder
