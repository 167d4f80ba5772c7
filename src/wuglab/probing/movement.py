"""Where new words' vectors moved, relative to real words of each level."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Plane:
    """The first two principal components of the real words, and an axis for each level: from the other
    levels' mean to its own. Of two levels, both have the first's axis."""

    centre: np.ndarray
    components: np.ndarray
    axes: np.ndarray

    @staticmethod
    def of(real: np.ndarray) -> "Plane":
        """`real` is `[entries, levels, width]`."""
        from sklearn.decomposition import PCA

        fitted, means = PCA(2, svd_solver="full").fit(real.reshape(-1, real.shape[-1])), real.mean(0)
        axes = means - (means.sum(0) - means) / (len(means) - 1)
        return Plane(fitted.mean_, fitted.components_, axes[[0, 0]] if len(means) == 2 else axes)

    def place(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) @ self.components.T

    def movement(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each level's word's change in projection on its axis: in the full space, and within the plane."""

        def along(steps: np.ndarray, axes: np.ndarray) -> np.ndarray:
            return (steps * axes).sum(1) / np.linalg.norm(axes, axis=1)

        return along(end - start, self.axes), along(
            (end - start) @ self.components.T, self.axes @ self.components.T
        )
