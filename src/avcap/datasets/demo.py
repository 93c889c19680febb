"""The demo: synthetic clips whose captions name a coloured shape, its motion and a sound."""

import random
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from avcap.core.clips import Clip, Dataset, Source, Split

SEED = 2017
SIZES: dict[Split, int] = {"train": 72, "val": 16, "test": 32}
COLOURS = {"red": (220, 40, 40), "green": (40, 190, 70), "blue": (50, 90, 235)}
SHAPES = ("ball", "triangle")
MOTIONS = {"slides": "sliding", "grows": "growing", "blinks": "blinking"}
SOUNDS = {"bell": ("rings", "ringing"), "siren": ("wails", "wailing"), "drum": ("beats", "beating")}
SOUND_WORDS = frozenset({*SOUNDS, *(verb for verbs in SOUNDS.values() for verb in verbs), "silence"})


@dataclass(frozen=True)
class DemoScene:
    id: str
    split: Split
    colour: str
    shape: str
    motion: str
    sound: str | None  # None: the file has no audio track

    def captions(self) -> list[str]:
        subject, moving = f"a {self.colour} {self.shape}", MOTIONS[self.motion]
        if self.sound is None:
            return [f"{subject} {self.motion} in silence", f"{subject} is {moving} in silence"]
        sounds, sounding = SOUNDS[self.sound]
        return [
            f"{subject} {self.motion} while a {self.sound} {sounds}",
            f"{subject} is {moving} and a {self.sound} is {sounding}",
        ]


def demo_scenes() -> list[DemoScene]:
    """Combinations are drawn without replacement. Training has all 72, so the picture cannot predict the sound."""
    generator, scenes = random.Random(SEED), []
    for split, size in SIZES.items():
        combinations = list(product(COLOURS, SHAPES, MOTIONS, [*SOUNDS, None]))
        for number, combination in enumerate(generator.sample(combinations, size)):
            scenes.append(DemoScene(f"synthetic-{split}-{number:03}", split, *combination))
    return scenes


def demo_dataset(folder: Path) -> Dataset:
    scenes = demo_scenes()
    sources = {scene.id: Source(f"{folder}/{scene.id}.mp4") for scene in scenes}
    clips = [Clip(scene.id, sources[scene.id], sources[scene.id], scene.split) for scene in scenes]
    return Dataset(clips, {scene.id: scene.captions() for scene in scenes})
