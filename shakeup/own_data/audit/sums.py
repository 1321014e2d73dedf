"""Detection of a target that is a weighted sum of features, exactly or up to rounding."""

import numpy as np
import pandas as pd

from shakeup.arrays import Array

EXACT_TOLERANCE = 1e-6  # of the residuals' standard deviation, relative to the target's
MAX_ROUNDED_RESIDUAL = 0.05  # likewise, where rounding explains the residuals
ROUNDING_MARGIN = 1.5
MIN_CONTRIBUTION = 1e-3
MAX_UNIT_WEIGHT = 1.05
MAX_DECIMALS = 6


def find_summands(X: Array, y: pd.Series) -> tuple[Array, bool]:
    """Return the indices of the columns whose weighted sum is `y`, and whether it is exact.

    The indices are empty unless the residuals are as small as rounding would make them.
    """
    X_centered, y_centered = X - X.mean(axis=0), (y - y.mean()).to_numpy(dtype=float)
    weights = np.linalg.lstsq(X_centered, y_centered)[0]
    residual_std, target_std = (y_centered - X_centered @ weights).std(), y_centered.std()
    contributions = np.abs(weights) * X_centered.std(axis=0)
    indices = np.flatnonzero(contributions > max(MIN_CONTRIBUTION * target_std, residual_std))
    if residual_std < EXACT_TOLERANCE * target_std:
        return indices, True
    is_rounded_sum = (
        residual_std < MAX_ROUNDED_RESIDUAL * target_std
        and len(indices) > 1
        and residual_std
        < ROUNDING_MARGIN * _estimate_rounding_std(X[:, indices], weights[indices], y)
    )
    return indices if is_rounded_sum else indices[:0], False


def _estimate_rounding_std(X: Array, weights: Array, y: pd.Series) -> float:
    """Return the residuals' standard deviation if each number has a uniform rounding error."""
    target_step = _find_rounding_step(y.to_numpy(dtype=float))
    steps = np.abs(weights) * [_find_rounding_step(column) for column in X.T]
    # A count with a large weight is exact, and must not excuse real noise as rounding.
    steps = np.where(np.abs(weights) > MAX_UNIT_WEIGHT, np.minimum(steps, target_step), steps)
    return float(np.sqrt((target_step**2 + (steps**2).sum()) / 12))


def _find_rounding_step(values: Array) -> float:
    """Return 1 for integers, 0.01 for two decimals and so on, or 0 if `values` are not rounded."""
    for decimals in range(MAX_DECIMALS + 1):
        if np.allclose(values, values.round(decimals), rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 0.0
