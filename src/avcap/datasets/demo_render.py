"""Rendering the demo's scenes, picture and sound, to video files."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from avcap.datasets.demo import COLOURS, SEED, DemoScene, demo_scenes
from avcap.media.writer import write_video

SECONDS, FPS, SIDE, RATE_HZ = 2, 12, 160, 22_050


def render_demo(folder: Path) -> None:
    """Write the clips, with a clips.csv and a captions.csv as examples for users' own data sets."""
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("synthetic-*.mp4"):
        earlier.unlink()
    scenes = demo_scenes()
    for scene in scenes:
        render_scene(scene, folder)
    tables: dict[str, list[tuple[str, ...]]] = {
        "clips.csv": [("id", "path", "split"), *((s.id, f"{s.id}.mp4", s.split) for s in scenes)],
        "captions.csv": [("id", "caption"), *((s.id, caption) for s in scenes for caption in s.captions())],
    }
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)


def render_scene(scene: DemoScene, folder: Path) -> Path:
    path, random = folder / f"{scene.id}.mp4", np.random.default_rng([SEED, *scene.id.encode()])
    sound = _sound(scene.sound, random) if scene.sound else None
    write_video(path, _frames(scene, random), FPS, sound, RATE_HZ, "Synthetic demo clip")
    return path


def _frames(scene: DemoScene, random: np.random.Generator) -> list[np.ndarray]:
    background = (int(random.integers(10, 70)),) * 3
    colour = tuple(np.clip(COLOURS[scene.colour] + random.integers(-15, 16, 3), 0, 255).tolist())
    centre, size = random.uniform(0.42, 0.58, 2) * SIDE, random.uniform(0.17, 0.23) * SIDE
    heading, phase = random.choice([-1, 1]), random.uniform()
    frames = []
    for progress in np.linspace(0, 1, SECONDS * FPS):
        x = SIDE * (0.5 + heading * 0.8 * (progress - 0.5)) if scene.motion == "slides" else centre[0]
        y, radius = centre[1], size * (0.25 + 1.6 * progress) if scene.motion == "grows" else size
        image = Image.new("RGB", (SIDE, SIDE), background)
        if scene.motion != "blinks" or (2 * progress + phase) % 1 < 0.6:
            draw, box = ImageDraw.Draw(image), (x - radius, y - radius, x + radius, y + radius)
            if scene.shape == "triangle":
                draw.polygon([(x, box[1]), (box[0], box[3]), (box[2], box[3])], colour)
            else:
                draw.ellipse(box, colour)
        frames.append(np.asarray(image))
    return frames


def _sound(name: str, random: np.random.Generator) -> np.ndarray:
    time = np.arange(SECONDS * RATE_HZ) / RATE_HZ
    pitch, beat = random.uniform(0.85, 1.15), time * random.uniform(0.8, 1.2) + random.uniform()
    if name == "bell":
        wave = np.exp(-4 * (beat % 1)) * sum(np.sin(2 * np.pi * 900 * pitch * k * time) / k for k in (1, 2.4, 3.9))
    elif name == "siren":
        wave = np.sin(2 * np.pi * np.cumsum(pitch * (700 + 250 * np.sin(2 * np.pi * beat))) / RATE_HZ)
    else:
        thump = np.sin(2 * np.pi * 80 * pitch * time) + 0.4 * random.standard_normal(len(time))
        wave = np.exp(-10 * (3 * beat % 1)) * thump
    return random.uniform(0.2, 0.5) * wave + 0.005 * random.standard_normal(len(time))
