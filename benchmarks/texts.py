"""The text towers beside transformers' own, in float32 and in batches of 64. Loading the model is left out."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from features import agreement
from harness import Row, isolated, started, target_for, timed

from avcap.encoders.catalog import make_encoder
from avcap.formats.captions import read_captions
from avcap.retrieval.dual_encoders import tower_folder
from avcap.settings.hardware import Hardware, usable_cores

NEEDS_HUB = True
TOWERS = {"siglip2": ("SigLIP 2", 128), "xclip": ("X-CLIP", 1024)}  # the title, and the captions at scale 1


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    # One caption of each clip, since those of one clip begin alike, which favours us.
    captions = [own[0] for own in read_captions(data / "msrvtt-mini/extra_captions.csv").values()]
    hardware = Hardware(device=device, threads=usable_cores())
    target = target_for(hardware.start().precision, device, 1.4, 2.5, 5, gpu=3)
    for name, (title, count) in TOWERS.items():
        encoder, some = make_encoder(name, {}), captions[: count * scale]
        folder = tower_folder(encoder.weights, type(encoder))
        ours, plain = isolated(tuned, name, folder, some, hardware), isolated(usual, name, folder, some, device)
        yield Row(f"{title}'s text tower", len(some), "captions", ours, plain, target, agreement(ours, plain))


def tuned(name: str, folder: Path, captions: list[str], hardware: Hardware) -> np.ndarray:
    from avcap.encoders.text_encoders import clip_tower, siglip_tower

    tower = (siglip_tower if name == "siglip2" else clip_tower)(folder, started(hardware))
    tower(captions[:4])
    with timed():
        return tower(captions).astype(np.float32)


def usual(name: str, folder: Path, captions: list[str], device: str) -> np.ndarray:
    import torch
    from tokenizers import Tokenizer
    from transformers import AutoModel

    torch.set_num_threads(usable_cores())
    model, tokenizer = AutoModel.from_pretrained(folder).to(device), Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(64)
    tokenizer.enable_padding(length=64 if name == "siglip2" else None)

    @torch.inference_mode()
    def embed(batch: list[str]) -> torch.Tensor:
        tokens = torch.tensor([row.ids for row in tokenizer.encode_batch([text.lower() for text in batch])])
        return model.get_text_features(input_ids=tokens.to(device)).pooler_output.cpu()

    embed(captions[:4])
    with timed():
        return torch.cat([embed(captions[first : first + 64]) for first in range(0, len(captions), 64)]).numpy()
