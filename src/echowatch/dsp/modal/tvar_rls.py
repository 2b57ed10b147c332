"""The basis expansion solved recursively, as the TVAR paper does."""

import numpy as np

from echowatch.dsp.modal.rls import Rls
from echowatch.dsp.modal.series import Floats, lagged
from echowatch.dsp.modal.tvar import Tvar

_ROWS_AT_ONCE = 4096


def recursive_expansions(
    samples: Floats, shape: Tvar, forgetting: float, at_sample: Floats
) -> Floats:
    """The expansion of a model shaped like `shape`, as it stood after each of these samples.

    With no forgetting, the one after the last sample is the least-squares fit.
    """
    lags = lagged(samples / (samples.std() or 1.0), shape.order)
    kept = np.clip(np.rint(at_sample) - shape.order, 0, len(lags) - 1)
    rls = Rls(shape.expansion.size, np.array([forgetting]))
    found = []
    for first in range(0, len(lags), _ROWS_AT_ONCE):
        part = lags[first : first + _ROWS_AT_ONCE]
        functions = shape.functions(first + shape.order + np.arange(len(part), dtype=np.float64))
        regressors = (-part[:, 1:, None] * functions[:, None]).reshape(len(part), -1)
        here = kept[(first <= kept) & (kept < first + len(part))] - first
        found.append(rls.history(np.column_stack([regressors, part[:, 0]]), here)[1])
    return np.concatenate(found).reshape(len(kept), *shape.expansion.shape)
