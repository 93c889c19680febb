"""SmolVLM2 through `avcap.caption` against the plain use of the same model, after start-up.

The peer is transformers' own processor and `generate`, a clip at a time. It needs the package num2words.
"""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, isolated, started, timed

from avcap.settings.hardware import Hardware, usable_cores

NEEDS_HUB = True
FRAMES = 4


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    videos = sorted(data.glob("msrvtt-mini/videos/*.mp4"))[: 4 * scale]
    hardware = Hardware(device=device, threads=usable_cores())
    ours, plain = isolated(tuned, videos, hardware), isolated(usual, videos, hardware)
    same = sum(first == second for first, second in zip(ours.result, plain.result, strict=True))
    yield Row("captions from SmolVLM2", len(videos), "clips", ours, plain, note=f"{same} are the same word for word")


def tuned(videos: list[Path], hardware: Hardware) -> list[str]:
    import avcap
    from avcap.captioning.smolvlm_frames import DEFAULT_WEIGHTS, SmolVlmFrames

    SmolVlmFrames(model="smolvlm", weights=DEFAULT_WEIGHTS).network(started(hardware))
    with timed():
        done = avcap.caption(videos, DEFAULT_WEIGHTS, cut="none", device=hardware.device, threads=hardware.threads)
    return [row.caption for row in done.captions]


def usual(videos: list[Path], hardware: Hardware) -> list[str]:
    import av
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from avcap.captioning.smolvlm import MAX_TOKENS, REQUEST
    from avcap.captioning.smolvlm_frames import DEFAULT_WEIGHTS
    from avcap.media.frames import spread

    runtime, captions = hardware.start(), []
    processor = AutoProcessor.from_pretrained(DEFAULT_WEIGHTS, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(DEFAULT_WEIGHTS, dtype=runtime.dtype).to(runtime.device).eval()
    content = [*[{"type": "image"}] * FRAMES, {"type": "text", "text": REQUEST}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    with timed():
        for video in videos:
            with av.open(str(video)) as file:
                frames = list(file.decode(video=0))
            pictures = [frames[i].to_image() for i in spread(FRAMES, len(frames))]
            given = processor(text=text, images=[pictures], return_tensors="pt").to(runtime.device, runtime.dtype)
            tokens = model.generate(**given, max_new_tokens=MAX_TOKENS, do_sample=False)
            captions.append(processor.decode(tokens[0, given.input_ids.shape[1] :], skip_special_tokens=True).strip())
    return captions
