"""The models that listen, and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from avcap.core.errors import UserError
from avcap.core.fingerprints import folder_content
from avcap.encoders.hub import config_of, model_folder, revision_of

SPEECH_MODEL = "openai/whisper-small"
SOUND_MODEL = "MIT/ast-finetuned-audioset-10-10-0.4593"
# These are not among the encoders' pins, as that would change the key of features that users made with these models.
REVISIONS = {
    SPEECH_MODEL: "973afd24965f72e36ca33b3055d56a652f456b4d",
    SOUND_MODEL: "f826b80d28226b62986cc218e5cec390b1096902",
}


class NotDownloaded(UserError):
    def __init__(self, model: str) -> None:
        super().__init__(
            f"Cannot download {model}, and there is no such folder. Check the name and the network. "
            "Only models with safetensors weights are read."
        )
        self.model = model


def whisper_folder(model: str) -> Path:
    with _downloading(model) as name:
        config_of(name, "whisper")
        return model_folder(name, "generation_config.json", "tokenizer.json")


def classifier_folder(model: str) -> Path:
    with _downloading(model) as name:
        return model_folder(name, "preprocessor_config.json")


def weights_key(model: str) -> str:
    """Changes with a folder's content or a hub model's revision. For the defaults, it needs no network."""
    if (folder := Path(model)).is_dir():
        return folder_content(folder)
    return REVISIONS.get(model) or revision_of(model)


@contextmanager
def _downloading(model: str) -> Iterator[str]:
    """Gives the name to ask for. The hub's errors are reworded, as their advice is for an encoder's settings."""
    is_local = Path(model).is_dir()
    try:
        yield f"{model}@{REVISIONS[model]}" if model in REVISIONS and not is_local else model
    except UserError as error:
        if is_local or error.__cause__ is None:
            raise
        raise NotDownloaded(model) from error
