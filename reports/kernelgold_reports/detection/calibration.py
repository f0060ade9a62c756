"""Models the machine's speed from the calibration workloads, which no commit can affect.

A calibration matrix holds log times, with one column per run and three rows: arithmetic,
core-to-core transfer and in-cache copy. The constants come from 40 runs on a shared EPYC.
"""

import numpy as np

from . import noise
from .arrays import Floats, Indices, get_median

# A shift of STATE_SIGMAS, clamped to these bounds, is a new machine state. Within one state the
# arithmetic time varied by 7% and the others by 19%; between states one shifted by 60% or more.
STATE_SIGMAS = 4
MIN_STATE_THRESHOLD = np.array([0.08, 0.2, 0.2])
MAX_STATE_THRESHOLD = np.array([0.15, 0.3, 0.3])
# A larger shift explains any slowdown: load that doubled one row slowed some kernels 1,000 times.
SEVERE_SHIFT = np.array([0.14, 0.2, 0.2])
# Within a state, a typical kernel's log time changes by this much per unit change of each row.
DEFAULT_COEFFICIENTS = np.array([1.0, 0.25, 0.25])
MAX_COEFFICIENT = 2.5  # As a multiple of DEFAULT_COEFFICIENTS, for the most sensitive kernels.


def get_state_thresholds(calibration: Floats) -> Floats:
    sigmas = np.concatenate([noise.estimate_sigmas(row[None], 0) for row in calibration])
    return np.asarray((STATE_SIGMAS * sigmas).clip(MIN_STATE_THRESHOLD, MAX_STATE_THRESHOLD))


def estimate_machine_effects(values: Floats, calibration: Floats, epochs: list[Indices]) -> Floats:
    """Returns the part of `values` that the calibration's variation within each epoch explains.

    A shared machine can be a few percent slower for days. Each series is regressed on the
    calibration using first differences, in which a commit is a single outlier.
    """
    residuals = np.zeros(calibration.shape)
    for columns in epochs:
        log_times = calibration[:, columns]
        residuals[:, columns] = np.nan_to_num(log_times - get_median(log_times)[:, None])
    residuals *= DEFAULT_COEFFICIENTS[:, None]
    later = np.concatenate([columns[1:] for columns in epochs])
    earlier = np.concatenate([columns[:-1] for columns in epochs])
    predictors = residuals[:, later] - residuals[:, earlier]
    responses = values[:, later] - values[:, earlier]

    pooled = _fit_regression(get_median(responses, axis=0)[None], predictors).clip(0, 1)
    coefficients = pooled + _fit_regression(responses - pooled @ predictors, predictors)
    return np.asarray(coefficients.clip(0, MAX_COEFFICIENT) @ residuals, np.float32)


def _fit_regression(responses: Floats, predictors: Floats) -> Floats:
    """Returns least-squares coefficients for each row of `responses`, ignoring its outliers."""
    is_inlier = abs(responses) <= 5 * get_median(abs(responses))[:, None]
    gram = np.einsum("st,it,jt->sij", is_inlier, predictors, predictors, optimize=True)
    projections = np.where(is_inlier, responses, 0) @ predictors.T
    # The ridge term, equivalent to one difference of 2%, prevents overfitting a short history.
    return np.linalg.solve(gram + 0.02**2 * np.eye(3), projections[..., None])[..., 0]
