"""`avcap.caption` on silent clips against the plain use of SmolVLM2-256M on four frames, after one clip to warm up.

The peer is transformers' own processor and `generate`, a clip at a time. It needs the package num2words.
One row gives avcap the peer's model and prompt. The others give it its default, which is a model of twice the size.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Row, isolated, started, target_for, timed

from avcap.pretrained.prompts import MAX_TOKENS, PROMPTS
from avcap.settings.hardware import Hardware, usable_cores

NEEDS_HUB = True
WEIGHTS, FRAMES, PROMPT = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", 4, PROMPTS["short"]
LIKE_THE_PEER = {"models": WEIGHTS, "frames": FRAMES, "prompt": PROMPT, "length": "short"}


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    videos = sorted(data.glob("msrvtt-mini/videos/*.mp4"))[: 8 * scale]
    hardware = Hardware(device=device, threads=usable_cores())
    plain, ours = isolated(usual, videos, hardware), isolated(tuned, videos, hardware, LIKE_THE_PEER)
    same = sum(first == second for first, second in zip(ours.result, plain.result, strict=True))
    target = target_for(hardware.start().precision, device, 2, 3, 3, gpu=3)
    yield Row("captions from SmolVLM2-256M", len(videos), "clips", ours, plain, target, f"{same} are the same")
    yield Row("default captions", len(videos), "clips", isolated(tuned, videos, hardware, {}), plain, 1)
    ours, plain = isolated(tuned, videos[:1], hardware, {}, False), isolated(usual, videos[:1], hardware, False)
    yield Row("one default caption, with start-up", 1, "clips", ours, plain, 1, as_rate=False)


def tuned(videos: list[Path], hardware: Hardware, options: dict, warms_up: bool = True) -> list[str]:
    import avcap

    started(hardware)
    caption = partial(avcap.caption, cut="none", device=hardware.device, threads=hardware.threads, **options)
    done = caption(videos[-1])
    if warms_up:
        with timed():
            done = caption(videos)
    return [row.caption for row in done.captions]


def usual(videos: list[Path], hardware: Hardware, warms_up: bool = True) -> list[str]:
    import av
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from avcap.media.frames import spread

    runtime = hardware.start()
    processor = AutoProcessor.from_pretrained(WEIGHTS, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(WEIGHTS, dtype=runtime.dtype).to(runtime.device).eval()
    content = [*[{"type": "image"}] * FRAMES, {"type": "text", "text": PROMPT}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    def caption(video: Path) -> str:
        with av.open(str(video)) as file:
            frames = list(file.decode(video=0))
        pictures = [frames[i].to_image() for i in spread(FRAMES, len(frames))]
        given = processor(text=text, images=[pictures], return_tensors="pt").to(runtime.device, runtime.dtype)
        tokens = model.generate(**given, max_new_tokens=MAX_TOKENS["short"], do_sample=False)
        return processor.decode(tokens[0, given.input_ids.shape[1] :], skip_special_tokens=True).strip()

    first = caption(videos[-1])
    if not warms_up:
        return [first]
    with timed():
        return [caption(video) for video in videos]
