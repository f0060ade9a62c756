"""Attributes a change to the code or to the machine, from the calibration and the other series."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from .arrays import Floats, Indices, diff_medians, get_dense_median, get_median, get_quantile
from .calibration import SEVERE_SHIFT

Kind = Literal["regression", "improvement", "machine", "whole_run"]

MIN_SERIES_COUNT = 3
MAJORITY_FRACTION = 0.55


def classify_code_change(log_ratio: float) -> Kind:
    return "regression" if log_ratio > 0 else "improvement"


@dataclass(frozen=True)
class GlobalShift:
    """How the calibration and all series differ between two sets of runs, as log ratios."""

    calibration: float  # Of the arithmetic workload; NaN if it was not measured.
    machine_effect: float  # The median series' shift that was already subtracted from the values.
    is_severe: bool  # Some calibration workload shifted by more than SEVERE_SHIFT.
    median: float  # The median series' shift; NaN with fewer than MIN_SERIES_COUNT series.
    tolerance: float  # A series within this distance of `median` behaves like the others.
    is_majority: bool  # Most series shifted.
    runs_after: int

    @classmethod
    def measure_between(
        cls,
        values: Floats,
        sigma: Floats,
        calibration: Floats,
        machine_effects: Floats,
        before: Indices,
        after: Indices,
    ) -> Self:
        calibration_shifts = diff_medians(calibration, before, after)
        arithmetic = float(calibration_shifts[0])
        effect = float(get_median(diff_medians(machine_effects, before, after)))
        is_severe = bool((abs(calibration_shifts) > SEVERE_SHIFT).any())
        shifts = diff_medians(values, before, after)
        is_valid = ~np.isnan(shifts)
        shifts, sigma = shifts[is_valid], sigma[is_valid]
        if len(shifts) < MIN_SERIES_COUNT:
            return cls(arithmetic, effect, is_severe, np.nan, np.inf, False, len(after))
        median = get_dense_median(shifts)
        tolerance = 3 * float(get_quantile(abs(shifts - median), 0.99)) + 0.02
        standard_error = 1.25 * sigma * np.sqrt(1 / len(before) + 1 / len(after))
        is_significant = abs(shifts) > np.maximum(2 * standard_error, 0.01)
        # A sign test detects a common shift that is insignificant in each noisy series.
        signs_agree = abs(median) > 0.02 and np.mean(shifts * median > 0) > 0.85
        is_majority = bool(is_significant.mean() >= MAJORITY_FRACTION or signs_agree)
        return cls(arithmetic, effect, is_severe, median, tolerance, is_majority, len(after))

    def classify_change(self, log_ratio: float) -> Kind:
        """Returns the cause of one series' change of `log_ratio` between the same runs."""
        is_machine = self.is_severe or self._is_explained_by_calibration(log_ratio)
        # One or two runs on a disturbed machine vary too much to identify an outlying series.
        if abs(log_ratio - self.median) > self.tolerance and (
            self.runs_after > 2 or not is_machine
        ):
            return classify_code_change(log_ratio)
        if is_machine:
            return "machine"
        is_ambiguous = self.is_majority and np.isnan(self.calibration)
        return "whole_run" if is_ambiguous else classify_code_change(log_ratio)

    def _is_explained_by_calibration(self, log_ratio: float) -> bool:
        shift = self.median if self.is_majority else log_ratio
        # Without `machine_effect` added back, one calibration shift would be counted twice.
        measured_shift = shift + self.machine_effect
        return self.calibration * shift > 0 and abs(self.calibration) > abs(measured_shift) / 2
