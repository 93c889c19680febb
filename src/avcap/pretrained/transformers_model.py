"""Any image-text or video-text model of transformers, through its own processor and `generate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from avcap.core.errors import UserError
from avcap.encoders.hub import quiet_transformers
from avcap.formats.model_folder import MALFORMED, reading
from avcap.kernels.layers import speed_up_linear_layers
from avcap.kernels.memory import is_out_of_memory
from avcap.kernels.runtime import Runtime
from avcap.media.frames import spread
from avcap.pretrained.answers import Answer, as_sentence
from avcap.pretrained.prompts import PROMPTS, Prompting

# For models with no chat template, by type: what asks for a short and for a long caption. The others need no text.
TASK_PROMPTS = {
    "florence2": ("<CAPTION>", "<MORE_DETAILED_CAPTION>"),
    "paligemma": ("caption en", "describe en"),
    "kosmos-2": ("An image of", "Describe this image in detail:"),
    "instructblip": tuple(PROMPTS.values()),
    "instructblipvideo": tuple(PROMPTS.values()),
}
# Video models with no chat template, by type: the number of frames that they take, and the form of their prompt.
FIXED_VIDEO_INPUTS = {"instructblipvideo": (4, "{}"), "video_llava": (8, "USER: <video>\n{} ASSISTANT:")}


def load_weights(kind: Any, folder: Path, runtime: Runtime, **options: Any) -> Any:
    """Transformers would fill a missing tensor with random numbers, and only warn."""
    model, report = kind.from_pretrained(
        folder, dtype=runtime.dtype, trust_remote_code=False, output_loading_info=True, **options
    )
    if missing := report["missing_keys"]:
        raise ValueError(f"its weights lack {min(missing)}")
    if runtime.dtype == torch.float32:
        speed_up_linear_layers(model, runtime)
    return model.to(runtime.device).eval()


def was_cut_off(model: Any, generated: list[int], max_tokens: int) -> bool:
    ends = np.atleast_1d(model.generation_config.eos_token_id)
    return len(generated) >= max_tokens and set(ends).isdisjoint(generated[1:] or generated)


class TransformersModel:
    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self._folder, self._runtime = folder, runtime
        try:
            with reading(folder, "the model"), quiet_transformers():
                self._processor: Any = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
                self._model = load_weights(AutoModelForImageTextToText, folder, runtime)
                if not hasattr(self._processor, "tokenizer"):  # as in a vision-encoder-decoder model
                    self._processor = _paired_processor(folder)
        except ImportError as error:
            raise UserError(f"The model in {folder} needs another package. {' '.join(str(error).split())}") from error
        self._type: str = self._model.config.model_type
        self._is_chat = bool(getattr(self._processor, "chat_template", None))

    def answer(self, clips: Sequence[Sequence[Image.Image]], prompting: Prompting) -> list[Answer]:
        try:
            with quiet_transformers():
                return [self._answer_one(frames, prompting) for frames in clips]
        except MALFORMED as error:
            if is_out_of_memory(error):
                raise
            raise UserError(
                f"The model in {self._folder} failed: {' '.join(str(error).split())[:300]} "
                "If it takes only one image, use --frames 1."
            ) from error

    @torch.inference_mode()
    def _answer_one(self, frames: Sequence[Image.Image], prompting: Prompting) -> Answer:
        inputs = (self._chat_inputs if self._is_chat else self._plain_inputs)(frames, prompting)
        inputs = inputs.to(self._runtime.device, self._runtime.dtype)
        tokens = self._model.generate(**inputs, max_new_tokens=prompting.max_tokens, do_sample=False)[0].tolist()
        prompt = inputs["input_ids"][0].tolist() if "input_ids" in inputs else []
        generated = tokens[len(prompt) :] if tokens[: len(prompt)] == prompt else tokens
        text = self._processor.tokenizer.decode(generated, skip_special_tokens=True).strip()
        is_cut_off = was_cut_off(self._model, generated, prompting.max_tokens)
        return Answer(text if self._is_chat or is_cut_off else as_sentence(text), is_cut_off)

    def _chat_inputs(self, frames: Sequence[Image.Image], prompting: Prompting) -> Any:
        if len(frames) > 1 and hasattr(self._processor, "video_processor"):
            parts, media = [{"type": "video"}], _as_video(frames)
        else:
            parts, media = [{"type": "image"}] * len(frames), {"images": [list(frames)]}
            if getattr(self._processor.image_processor, "do_image_splitting", False):
                media |= {"do_image_splitting": False}  # or each frame costs up to 17 tiles
        chat = [{"role": "user", "content": [*parts, {"type": "text", "text": prompting.text}]}]
        text = self._processor.apply_chat_template(chat, add_generation_prompt=True, enable_thinking=False)
        start = self._processor.tokenizer.bos_token
        has_start = bool(start and text.startswith(start))
        return self._processor(text=[text], **media, add_special_tokens=not has_start, return_tensors="pt")

    def _plain_inputs(self, frames: Sequence[Image.Image], prompting: Prompting) -> Any:
        """For older models. Most see one image, and continue the text that they are given, if any."""
        text = prompting.prompt or TASK_PROMPTS.get(self._type, (None, None))[prompting.length == "long"]
        if self._type in FIXED_VIDEO_INPUTS:
            count, template = FIXED_VIDEO_INPUTS[self._type]
            video = [np.stack([np.asarray(frame) for frame in _resampled(frames, count)])]
            media = {"images" if self._type == "instructblipvideo" else "videos": video}
            return self._processor(text=template.format(prompting.text), **media, return_tensors="pt")
        count = getattr(self._model.config, "num_image_with_embedding", None) or 1  # GIT's, if it was tuned on video
        inputs = self._processor(images=_resampled(frames, count), text=text, return_tensors="pt")
        if count > 1:
            inputs["pixel_values"] = inputs["pixel_values"][None]
        return inputs


def _resampled(frames: Sequence[Image.Image], count: int) -> list[Image.Image]:
    return [frames[index] for index in spread(count, len(frames))]


def _as_video(frames: Sequence[Image.Image]) -> dict[str, Any]:
    """The frames are already chosen. Models that write their times into the prompt are told one second each."""
    video = np.stack([np.asarray(frame.resize(frames[0].size)) for frame in frames])
    times = {
        "fps": 1,
        "total_num_frames": len(frames),
        "duration": len(frames),
        "frames_indices": [*range(len(frames))],
    }
    return {"videos": [video], "video_metadata": [times], "do_sample_frames": False}


def _paired_processor(folder: Path) -> Any:
    from transformers import AutoImageProcessor, AutoTokenizer, TrOCRProcessor

    parts = (kind.from_pretrained(folder, trust_remote_code=False) for kind in (AutoImageProcessor, AutoTokenizer))
    return TrOCRProcessor(*parts)  # despite its name, it only holds an image processor and a tokenizer
