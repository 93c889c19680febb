"""Learning from the training clips how well a group of captions explains a clip, by linear discriminant analysis.

A clip's embedding is taken to be Gaussian around a linear function of its captions' mean embedding. All groups share
the covariance, so a group's log-likelihood is linear in the clip's embedding, apart from a term that all groups share.
"""

from typing import NamedTuple

import torch
from torch import Tensor

MIN_CLIPS = 100  # the fewest with which this has been found to beat plain similarity
RIDGE = 3.0  # pulls the regression towards a multiple of the identity, since the two spaces are already aligned
SHRINKAGE = 3.0  # this many times the mean variance is added to the diagonal of the residuals' covariance
ROWS_AT_ONCE = 4096
EPSILON = 1e-12


class Discriminant(NamedTuple):
    """A clip's scores are (clip - centre) @ weights.T + biases."""

    weights: Tensor  # (groups, width), in float16
    centre: Tensor  # (width,)
    biases: Tensor  # (groups,)


def fit_discriminant(groups: Tensor, captions: Tensor, clips: Tensor) -> Discriminant:
    """`captions` and `clips` are the training pairs' embeddings. The scores are log-likelihoods, up to a factor."""
    caption_mean, centre = captions.float().mean(0), clips.mean(0)
    x, y, identity = captions - caption_mean, clips - centre, torch.eye(len(centre))
    slope = (x * y).sum() / (x.square().sum() + EPSILON)
    regression = slope * identity + torch.linalg.solve(x.T @ x + RIDGE * identity, x.T @ (y - slope * x))
    covariance = (y - x @ regression).T.cov()
    # In units of the mean variance, which keeps the weights within the range of float16.
    precision = torch.linalg.inv(covariance / (covariance.diagonal().mean() + EPSILON) + SHRINKAGE * identity)

    weights, biases = [], []
    for some in groups.split(ROWS_AT_ONCE):
        expected = (some - caption_mean) @ regression
        weighted = expected @ precision
        weights.append(weighted.half())
        biases.append((expected * weighted).sum(1) / -2)
    return Discriminant(torch.cat(weights), centre, torch.cat(biases))
