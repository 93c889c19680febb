import numpy as np
import pytest
from sentencepiece import SentencePieceTrainer
from tiny_towers import SENTENCES, save_siglip

from avcap.media.writer import write_video


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A tiny SigLIP's folder, and the same model in transformers."""
    model = save_siglip(folder := tmp_path_factory.mktemp("siglip"))
    marks = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES), model_prefix=folder / "tokenizer", model_type="char", minloglevel=2, **marks
    )
    return folder, model


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AVCAP_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def film(tmp_path):
    def write(name, *shots):
        """Each shot is a colour and its seconds."""
        frames = [np.full((32, 32, 3), colour, np.uint8) for colour, seconds in shots for _ in range(2 * seconds)]
        (path := tmp_path / "videos" / name).parent.mkdir(exist_ok=True)
        write_video(path, frames, 2, None, 16_000)
        return path

    return write
