"""Feature preprocessing that is fitted to the training clips before training: a codebook, PCA and standardisation."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from avcap.models.codebook import fit_codebook, histogram, sample_rows
from avcap.settings.captioner import Reading

MAX_PCA_SAMPLE = 20_000
UNDAMPED_WIDTH = 512


class Preparation(nn.Module):
    """The buffers are saved with the model, so that inference and fine-tuning preprocess exactly as training did."""

    codebook: Tensor
    codebook_scale: Tensor
    components: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, stored_width: int, reading: Reading) -> None:
        super().__init__()
        self.reading, self.width = reading, stored_width
        if reading.pool == "codebook":
            self.register_buffer("codebook", torch.zeros(reading.codebook_size, stored_width))
            self.register_buffer("codebook_scale", torch.ones(stored_width))
            self.width = reading.codebook_size
        if reading.pca:
            self.register_buffer("components", torch.zeros(self.width, reading.pca))
            self.width = reading.pca
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("scale", torch.ones(self.width))

    @property
    def is_blank(self) -> bool:
        """True if no training clip had this modality, so that the weights which read it are untrained."""
        return not self.scale.any()

    def reduce(self, vectors: np.ndarray) -> np.ndarray:
        """Pooling and PCA. They are applied once to each clip, before batching."""
        return self._project(self._pool(vectors))

    def standardise(self, values: Tensor, is_present: Tensor) -> Tensor:
        scale = self.scale * is_present[:, None, None]
        return torch.addcmul(-self.mean * scale, values, scale)

    def fit(self, clips: Sequence[np.ndarray], random: np.random.Generator) -> None:
        self.scale.fill_(1 if clips else 0)
        if not clips:
            return
        if self.reading.pool == "codebook":
            fit_codebook(self.codebook, self.codebook_scale, clips, random)
        clips = [self._pool(vectors) for vectors in clips]
        if self.reading.pca:
            sample = sample_rows(clips, MAX_PCA_SAMPLE, random)
            # With fewer samples than components, the remaining components stay zero.
            kept = min(self.reading.pca, len(sample) - 1, sample.shape[1])
            axes = torch.linalg.svd(sample - sample.mean(0), full_matrices=False).Vh[:kept]
            self.components[:, :kept] = axes.T
            clips = [self._project(vectors) for vectors in clips]
        if self.reading.scaling != "none":
            count = sum(map(len, clips))
            mean = sum(vectors.sum(0, dtype=np.float64) for vectors in clips) / count
            variance = sum(np.square(vectors - mean).sum(0) for vectors in clips) / count
            deviation = np.sqrt(variance if self.reading.scaling == "each" else np.mean(variance))
            self.mean.copy_(torch.as_tensor(mean))
            # Adam moves every weight by a similar amount, so a layer's output changes in proportion to its input width.
            # Without damping, a wide modality saturates its layer and dominates the others.
            damping = min(1, UNDAMPED_WIDTH / self.width)
            self.scale.copy_(torch.as_tensor(damping / np.where(deviation > 1e-8, deviation, 1)))

    def _pool(self, vectors: np.ndarray) -> np.ndarray:
        if self.reading.pool == "codebook":
            return histogram(vectors, self.codebook, self.codebook_scale, self.reading.assignment_share)[None]
        return vectors.mean(0, keepdims=True) if self.reading.pool == "mean" else vectors

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.components.cpu().numpy() if self.reading.pca else vectors
