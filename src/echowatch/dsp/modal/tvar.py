"""Basis-function TVAR (Sun, Hu and Zhao): each AR coefficient is a sum of functions of time."""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.modal.series import Floats, lagged, moving_mean

MOST_BLOCKS = 512
# A white floor this far under the record's power keeps a noise-free fit well posed.
FLOOR = 1e-8
_VARIANCE_WINDOW = 24


def basis(share: Floats, count: int) -> Floats:
    """`count` functions of time from 0 to 1: Legendre polynomials, or past four, cubic B-splines.

    Splines are local, so a jump in one place does not ring through the whole record.
    """
    share = np.clip(share, 0, 1)
    if count <= 4:
        return np.asarray(np.polynomial.legendre.legvander(2 * share - 1, count - 1))
    away = np.abs(share[:, None] * (count - 3) - np.arange(-1, count - 1))
    return np.asarray((np.maximum(2 - away, 0) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6)


@dataclass(frozen=True)
class Tvar:
    """a_i(t) = sum over j of expansion[i - 1, j] g_j(t), with t from `first` to `last` sample."""

    expansion: Floats
    first: int
    last: int

    @property
    def order(self) -> int:
        return len(self.expansion)

    @property
    def dimension(self) -> int:
        """The paper's m: one less than the number of basis functions."""
        return int(self.expansion.shape[1]) - 1

    def functions(self, at_sample: Floats) -> Floats:
        return basis((at_sample - self.first) / (self.last - self.first), self.dimension + 1)

    def coefficients(self, at_sample: Floats) -> Floats:
        return self.functions(at_sample) @ self.expansion.T

    def residuals(self, samples: Floats) -> Floats:
        """The prediction errors, from sample `order` on."""
        rows = lagged(samples, self.order)
        functions = self.functions(np.arange(self.order, len(samples), dtype=np.float64))
        errors = rows[:, 0].copy()
        for lag, weights in enumerate(self.expansion, start=1):
            errors += rows[:, lag] * (functions @ weights)
        return errors


class LeastSquares:
    """Fits of any order and dimension to one record.

    The record is read once, into the lag products of at most 512 blocks. The basis is held
    constant within a block, so a fit costs the same however long the record is.
    """

    def __init__(self, samples: Floats, most_order: int, floor: float | None = None) -> None:
        rows = lagged(samples, most_order)
        self.rows, self.most_order = len(rows), most_order
        edges = np.linspace(0, len(rows), min(MOST_BLOCKS, len(rows)) + 1).astype(int)
        blocks = map(np.ascontiguousarray, np.split(rows, edges[1:-1]))
        self._sizes = np.diff(edges)
        self._centres = (edges[:-1] + edges[1:] - 1) / 2
        self._products = np.array([block.T @ block for block in blocks])
        floor = FLOOR * float(np.mean(samples**2)) if floor is None else floor
        self._products += (floor or 1.0) * self._sizes[:, None, None] * np.eye(most_order + 1)
        self._weights = np.ones(len(self._sizes))

    def variances(self, order: int, dimension: int) -> Floats:
        """The residual variance of each order from 0 to `order`, from one factorisation."""
        last = np.linalg.cholesky(self._normal_matrix(order, dimension + 1))[-1]
        return np.asarray(np.cumsum(last[::-1] ** 2)[:: -(dimension + 1)] / self.rows)

    def fit(self, order: int, dimension: int) -> Tvar:
        normal = self._normal_matrix(order, dimension + 1)
        solution = np.asarray(np.linalg.solve(normal[:-1, :-1], -normal[-1, :-1]), np.float64)
        return Tvar(
            solution.reshape(order, dimension + 1), self.most_order, self.most_order + self.rows - 1
        )

    def reweigh(self, model: Tvar) -> None:
        """Weigh each block by this model's local precision, so that a blow cannot rule the fit."""
        taps = np.insert(model.coefficients(self.most_order + self._centres), 0, 1.0, axis=1)
        products = self._products[:, : model.order + 1, : model.order + 1]
        variance = np.einsum("bi,bij,bj->b", taps, products, taps) / self._sizes
        self._weights = 1 / moving_mean(variance, max(1, _VARIANCE_WINDOW // self._sizes[0]))

    def _normal_matrix(self, order: int, count: int) -> Floats:
        """Unknowns run lag by lag, and the target is last."""
        functions = basis(self._centres / (self.rows - 1), count)
        products = self._products[:, : order + 1, : order + 1] * self._weights[:, None, None]
        size = order * count
        normal = np.zeros((size + 1, size + 1))
        first, second = np.nonzero(np.abs(functions.T) @ np.abs(functions))
        pairs = np.tensordot(functions[:, first] * functions[:, second], products, (0, 0))
        inner = np.zeros((order, count, order, count))
        inner[:, first, :, second] = pairs[:, 1:, 1:]
        normal[:-1, :-1] = inner.reshape(size, size)
        normal[-1, :-1] = normal[:-1, -1] = (products[:, 0, 1:].T @ functions).ravel()
        normal[-1, -1] = products[:, 0, 0].sum()
        return normal
