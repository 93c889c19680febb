"""The models that listen, and their files."""

from pathlib import Path

from avcap.core.fingerprints import content_of
from avcap.encoders.hub import config_of, model_folder, revision_of

SPEECH_MODEL = "openai/whisper-small"
SOUND_MODEL = "MIT/ast-finetuned-audioset-10-10-0.4593"
# These are not among the encoders' pins, as that would change the key of features that users made with these models.
REVISIONS = {
    SPEECH_MODEL: "973afd24965f72e36ca33b3055d56a652f456b4d",
    SOUND_MODEL: "f826b80d28226b62986cc218e5cec390b1096902",
}


def whisper_folder(model: str) -> Path:
    config_of(_pinned(model), "whisper")
    return model_folder(_pinned(model), "generation_config.json", "tokenizer.json")


def classifier_folder(model: str) -> Path:
    return model_folder(_pinned(model), "preprocessor_config.json")


def weights_key(model: str) -> str:
    """Changes with a folder's content or a hub model's revision. For the defaults, it needs no network."""
    if (folder := Path(model)).is_dir():
        return content_of(folder, sorted(file for file in folder.glob("[!.]*") if file.is_file()))
    return REVISIONS.get(model) or revision_of(model)


def _pinned(model: str) -> str:
    return f"{model}@{REVISIONS[model]}" if model in REVISIONS and not Path(model).is_dir() else model
