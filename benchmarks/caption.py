"""SmolVLM2 through `avcap.caption` against the plain use of the same model, after one clip to warm up.

The peer is transformers' own processor and `generate`, a clip at a time. It needs the package num2words.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Row, isolated, started, target_for, timed

from avcap.settings.hardware import Hardware, usable_cores

NEEDS_HUB = True
FRAMES = 4


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    videos = sorted(data.glob("msrvtt-mini/videos/*.mp4"))[: 8 * scale]
    hardware = Hardware(device=device, threads=usable_cores())
    ours, plain = isolated(tuned, videos, hardware), isolated(usual, videos, hardware)
    same = sum(first == second for first, second in zip(ours.result, plain.result, strict=True))
    target = target_for(hardware.start().precision, device, 2, 3, 3, gpu=3)
    yield Row("captions from SmolVLM2", len(videos), "clips", ours, plain, target, f"{same} are the same word for word")


def tuned(videos: list[Path], hardware: Hardware) -> list[str]:
    import avcap

    started(hardware)
    caption = partial(avcap.caption, cut="none", device=hardware.device, threads=hardware.threads)
    caption(videos[-1])
    with timed():
        done = caption(videos)
    return [row.caption for row in done.captions]


def usual(videos: list[Path], hardware: Hardware) -> list[str]:
    import av
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from avcap.media.frames import spread
    from avcap.pretrained.smolvlm_frames import DEFAULT_WEIGHTS
    from avcap.systems.pretrained import MAX_TOKENS, REQUEST

    runtime = hardware.start()
    processor = AutoProcessor.from_pretrained(DEFAULT_WEIGHTS, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(DEFAULT_WEIGHTS, dtype=runtime.dtype).to(runtime.device).eval()
    content = [*[{"type": "image"}] * FRAMES, {"type": "text", "text": REQUEST}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    def caption(video: Path) -> str:
        with av.open(str(video)) as file:
            frames = list(file.decode(video=0))
        pictures = [frames[i].to_image() for i in spread(FRAMES, len(frames))]
        given = processor(text=text, images=[pictures], return_tensors="pt").to(runtime.device, runtime.dtype)
        tokens = model.generate(**given, max_new_tokens=MAX_TOKENS, do_sample=False)
        return processor.decode(tokens[0, given.input_ids.shape[1] :], skip_special_tokens=True).strip()

    caption(videos[-1])
    with timed():
        return [caption(video) for video in videos]
