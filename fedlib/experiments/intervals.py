"""Confidence intervals over seeds. The clients of one run share models, so they are dependent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Interval:
    """A mean and the half-width of its 95% interval. A format applies to both."""

    mean: float
    half_width: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} ± {self.half_width:{spec.lstrip('+')}}"


def seed_interval(scores: ArrayLike) -> Interval:
    """Student's interval for the mean of scores with a row, or a number, for each seed.

    >>> f"{seed_interval([1.0, 2.0, 3.0]):.1f}"
    '2.0 ± 2.5'
    """
    values = np.atleast_1d(np.asarray(scores, dtype=float))
    if len(values) < 2:
        raise ValueError(f"an interval needs at least two seeds, not {len(values)}")
    means = values.reshape(len(values), -1).mean(axis=1)
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(means) - 1)
    return Interval(float(means.mean()), float(quantile * stats.sem(means)))


def paired_interval(scores: ArrayLike, reference: ArrayLike) -> Interval:
    """The interval for ``scores - reference``, measured on the same seeds and clients.

    >>> f"{paired_interval([11.0, 52.0, 93.0], [10.0, 50.0, 90.0]):+.1f}"
    '+2.0 ± 2.5'
    """
    if np.shape(scores) != np.shape(reference):
        raise ValueError(f"cannot pair scores of shapes {np.shape(scores)}, {np.shape(reference)}")
    return seed_interval(np.subtract(scores, reference))
