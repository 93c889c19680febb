import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from avcap.core.errors import UserError
from avcap.models.codebook import sample_rows
from avcap.models.preparation import Preparation
from avcap.settings.captioner import Reading


def fitted(clips, **reading):
    preparation = Preparation(clips[0].shape[1], Reading(**reading))
    preparation.fit(clips, np.random.default_rng(0))
    return preparation


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 60))
def test_the_sample_is_bounded_and_repeats_no_row(lengths, most):
    clips = np.split(np.arange(sum(lengths))[:, None], np.cumsum(lengths)[:-1])
    rows = sample_rows(clips, most, np.random.default_rng(0)).flatten().tolist()
    assert len(set(rows)) == len(rows) == min(most, sum(lengths))


def test_a_clip_becomes_the_histogram_of_its_nearest_words():
    random = np.random.default_rng(1)
    clips = [(centre + random.standard_normal((40, 2)) * 0.1).astype(np.float32) for centre in (0, 10)]
    preparation = fitted(clips, pool="codebook", codebook_size=2)
    centres = np.sort((preparation.codebook / preparation.codebook_scale).numpy(), axis=0)
    np.testing.assert_allclose(centres, [clip.mean(0) for clip in clips], atol=1e-4)
    (histogram,) = preparation.reduce(np.concatenate([clips[0][:1], clips[1][:3]]))
    np.testing.assert_allclose(sorted(histogram**2), [0.25, 0.75], atol=1e-6)


@pytest.mark.parametrize(("share", "count"), [(0, 1), (0.005, 1), (0.1, 5)])
def test_a_vector_counts_for_a_share_of_the_nearest_words(share, count):
    vectors = np.random.default_rng(0).standard_normal((300, 3), np.float32)
    preparation = fitted([vectors], pool="codebook", codebook_size=50, assignment_share=share)
    distances = torch.cdist(torch.from_numpy(vectors[:9]) * preparation.codebook_scale, preparation.codebook)
    expected = distances.argsort(1)[:, :count].flatten().bincount(minlength=50) / (9 * count)
    np.testing.assert_allclose(preparation.reduce(vectors[:9])[0] ** 2, expected, atol=1e-6)


def test_a_wide_input_is_damped():
    clips = list(3 * np.random.default_rng(0).standard_normal((20, 2, 2048), np.float32))
    standard = fitted(clips).standardise(torch.from_numpy(np.stack(clips)), torch.ones(20, dtype=torch.bool))
    assert standard.std() == pytest.approx(512 / 2048, rel=1e-3)


def test_too_little_sound_for_the_codebook_is_explained():
    with pytest.raises(UserError, match="Lower the encoder's codebook_size"):
        fitted([np.zeros((5000, 2), np.float32)], pool="codebook")


def test_pca_of_pooled_clips_agrees_with_scikit_learn():
    clips = list((np.random.default_rng(0).standard_normal((50, 3, 6)) * np.arange(1, 7) + 4).astype(np.float32))
    preparation = fitted(clips, pool="mean", pca=2)
    ours = np.concatenate([preparation.reduce(clip) for clip in clips]) - preparation.mean.numpy()
    np.testing.assert_allclose(abs(ours), abs(PCA(2).fit_transform(np.mean(clips, 1))), atol=1e-3)
