"""Cuts, fades and dissolves begin a scene. Flashes and changes of light do not."""

import numpy as np
import pytest

from avcap.captioning.scenes import scene_cuts
from avcap.captioning.transitions import find_transitions


def shot(seed, frames=120):
    """Thumbnails of a picture that drifts."""
    wide = np.random.default_rng(seed).integers(256, size=(4, 8, 3)).repeat(4, 0).repeat(64, 1)
    return np.stack([wide[:, at : at + 256].reshape(16, 16, 16, 3).mean(axis=2) for at in range(frames)])


def cuts(*parts):
    film = np.concatenate(parts).astype(np.int16)
    return scene_cuts(len(film), find_transitions(film))


@pytest.mark.parametrize("frames", [1, 2, 6])
@pytest.mark.parametrize("light", [lambda x: 0 * x, lambda x: 0 * x + 255, lambda x: (x + 90).clip(0, 255)])
def test_a_flash_splits_no_shot_and_hides_no_cut(frames, light):
    film = shot(0, 240)
    film[120 : 120 + frames] = light(film[120 : 120 + frames])
    assert cuts(film) == []
    assert cuts(film[: 120 + frames], shot(1)) in ([120], [120 + frames])


@pytest.mark.parametrize("frames", [6, 24, 60])
@pytest.mark.parametrize("through", [0, 255])
def test_a_fade_is_one_cut(frames, through):
    gain = np.minimum(1, np.arange(120) / frames)[:, None, None, None]
    found = cuts(through + (shot(0) - through) * gain[::-1], through + (shot(1) - through) * gain)
    assert found == [pytest.approx(120, abs=3)]


@pytest.mark.parametrize("frames", [12, 24, 48])
def test_a_dissolve_is_one_cut(frames):
    share = ((np.arange(240) - 120) / frames + 0.5).clip(0, 1)[:, None, None, None]
    assert cuts(shot(0, 240) * (1 - share) + shot(1, 240) * share) == [pytest.approx(120, abs=frames / 3)]


def test_a_change_of_light_and_a_dark_scene_are_no_cuts():
    time = np.arange(240)[:, None, None, None]
    assert cuts(shot(0, 1) * (1 - 0.6 * ((time - 108) / 24).clip(0, 1))) == []
    assert cuts(shot(0, 240) * (0.09 + 0.02 * np.sin(time / 10))) == []
