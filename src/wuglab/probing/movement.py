"""Where new words' vectors moved, relative to real words of two levels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Plane:
    """The first two principal components of the real words, and the axis from the second level to the
    first."""

    centre: np.ndarray
    components: np.ndarray
    axis: np.ndarray

    @staticmethod
    def of(real: np.ndarray) -> "Plane":
        """`real` is `[entries, 2, width]`."""
        from sklearn.decomposition import PCA

        fitted = PCA(2, svd_solver="full").fit(real.reshape(-1, real.shape[-1]))
        return Plane(fitted.mean_, fitted.components_, real[:, 0].mean(0) - real[:, 1].mean(0))

    def place(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) @ self.components.T

    def movement(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The change in projection on the axis: in the full space, and within the plane."""
        flat = self.components @ self.axis
        return (
            (end - start) @ self.axis / np.linalg.norm(self.axis),
            (end - start) @ self.components.T @ flat / np.linalg.norm(flat),
        )
