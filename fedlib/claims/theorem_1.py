"""Theorem 1: the excess risk of weighted empirical risk minimisation (ERM).

The statement is evaluated on one of two problems. On `Thresholds` the left side is a quantile
over seeded runs of ERM, so it is an estimate, in exact arithmetic too. On the *memoriser* it is
the same in every run. There x is uniform on `points` points, y = 1 and the loss is absolute
error. The class holds the constant ``1 + noise`` and, for each set of M points, the function
that is 1 on the set and 2 off it. Every hypothesis is positive, so signs have VC dimension 0.
"""

from dataclasses import replace
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

from fedlib.bounds import excess_risk_bound
from fedlib.claims.arithmetic import log, on_simplex, sqrt
from fedlib.claims.draws import Draws
from fedlib.claims.optimum import objective, sampling_error
from fedlib.claims.statement import (
    HOLDS_WITH_ASSUMPTIONS,
    Claim,
    Input,
    Instance,
    Statement,
    Witness,
)
from fedlib.claims.theorem_1_steps import PROOF, sharper_lambda
from fedlib.claims.thresholds import Thresholds, weighted_erm
from fedlib.distances import exact_ipm

MAX_CELLS = 10**7
PSEUDO_DIMENSION = "dimension is at least the pseudo-dimension of the losses"


def sharper_bound(
    alpha: Any, distances: Any, sizes: Any, dimension: Any, delta: Any, loss_range: Any = 1
) -> Any:
    """Our bound on the excess risk, with the arguments of `fedlib.bounds.excess_risk_bound`.

    >>> round(float(sharper_bound(np.ones(1), np.zeros(1), np.array([1000]), 1, 0.05)), 3)
    0.195
    """
    lam = loss_range * sharper_lambda(sizes.sum(), dimension, delta)
    return 2 * (lam * sampling_error(alpha, sizes) + alpha @ distances)


def _thresholds(x: Instance) -> Thresholds:
    if x.runs * len(x.cuts) * x.points > MAX_CELLS:
        raise ValueError(f"runs × clients × points may be at most {MAX_CELLS:,}; raise delta")
    return Thresholds(x.cuts, x.points, float(x.noise))


def _distances(x: Instance) -> Any:
    if x.problem == "memoriser":
        return 0 * x.alpha
    if x.exact:
        return (1 - 2 * x.noise) * np.abs(x.cuts - x.cuts[0]) / x.points
    return exact_ipm(_thresholds(x).risks)[0]


def _excess_quantile(x: Instance) -> Any:
    if x.problem == "memoriser":
        # ERM fits every row, which the constant cannot, and so is wrong off its M points.
        return max(1 - x.sizes.sum() / x.points - x.noise, 0)
    rng = np.random.default_rng(0)
    empirical = _thresholds(x).empirical_risks(x.sizes.astype(float), x.runs, rng)
    misplaced = np.abs(weighted_erm(x.alpha.astype(float), empirical) - x.cuts[0])
    quantile = np.quantile(misplaced, 1 - float(x.delta), method="inverted_cdf")
    return (1 - 2 * x.noise) * int(quantile) / x.points


def _pseudo_dimension(x: Instance) -> int:
    if x.problem == "thresholds":
        return Thresholds.dimension
    rows = int(x.sizes.sum())
    # The sets shatter min(M, points - M) points. On one point more they miss one pattern, which
    # the constant supplies, unless points = 2M, where they miss two.
    return min(rows, x.points - rows) + (x.points != 2 * rows)


def _printed_bound(x: Instance) -> Any:
    if not x.exact:
        return excess_risk_bound(x.alpha, x.distances, x.sizes, x.dimension, x.delta)
    lam = sqrt(8 * (x.dimension * log(2 * x.sizes.sum()) + log(8 / x.delta)))
    return 2 * objective(x.alpha, x.distances, x.sizes, lam)


def _draw(draw: Draws) -> dict[str, Any]:
    n, points = draw.integer(1, 3), draw.integer(1, 6)
    return {
        "points": points,
        "noise": draw.uniform(0, 0.5),
        "delta": draw.uniform(0.05, 0.5),
        "sizes": np.round(draw.log_uniform(10, 10**6, n)),
        "cuts": draw.integer(0, points, n),
        "alpha": draw.simplex(n),
    }


PRINTED = Statement(
    name="printed",
    text="the 1 - delta quantile of the excess risk <= "
    "2 s(alpha) sqrt(8 (D log 2M + log(8 / delta))) + 2 alpha.d",
    inputs={
        "alpha": Input("the first client's weights", "N"),
        "sizes": Input("rows of each client", "N"),
        "delta": Input("the chance of failure, by default 0.05"),
        "problem": Input("the learning problem", choices=("thresholds", "memoriser")),
        "cuts": Input("each client's threshold, by default the middle", "N", whole=True),
        "points": Input("how many values x takes, by default 50", whole=True),
        "noise": Input("the chance of a flip, or the memoriser's constant loss; by default 0.2"),
        "dimension": Input("D, by default the pseudo-dimension", whole=True),
    },
    derived={
        "delta": lambda x: x.number(Fraction(1, 20)),
        "problem": lambda x: "thresholds",
        "cuts": lambda x: np.full(len(x.sizes), x.points // 2),
        "points": lambda x: 50,
        "noise": lambda x: x.number(Fraction(1, 5)),
        "dimension": _pseudo_dimension,
        "distances": _distances,
        "runs": lambda x: max(200, ceil(min(10 / x.delta, MAX_CELLS + 1))),
    },
    hypotheses={
        "alpha is on the simplex": lambda x: on_simplex(x.alpha),
        "sizes are positive whole numbers": lambda x: all(m >= 1 and m % 1 == 0 for m in x.sizes),
        "0 < delta < 1": lambda x: 0 < x.delta < 1,
        "points >= 1": lambda x: x.points >= 1,
        "0 <= noise <= 1/2": lambda x: 0 <= 2 * x.noise <= 1,
        "the memoriser takes no cuts": lambda x: (
            x.problem != "memoriser" or (x.cuts == x.points // 2).all()
        ),
        "the memoriser has noise > 0 and M <= points": lambda x: (
            x.problem != "memoriser" or (x.noise > 0 and x.sizes.sum() <= x.points)
        ),
    },
    completions={PSEUDO_DIMENSION: lambda x: x.dimension >= _pseudo_dimension(x)},
    sides=lambda x: (_excess_quantile(x), _printed_bound(x)),
    draw=_draw,
    informative=lambda x, rhs: rhs < 1,
    trials=100,
    climbs=200,
)

SHARPER = replace(
    PRINTED,
    name="sharper",
    text="the 1 - delta quantile of the excess risk <= "
    "s(alpha) (sqrt(2 D log(M + 1)) + sqrt(2 log(1 / delta))) + 2 alpha.d",
    sides=lambda x: (
        _excess_quantile(x),
        sharper_bound(x.alpha, x.distances, x.sizes, x.dimension, x.delta),
    ),
)

THEOREM_1 = Claim(
    id="theorem-1",
    title="Excess risk of weighted ERM",
    chapter="theorem-1",
    book_says=HOLDS_WITH_ASSUMPTIONS,
    printed=PRINTED,
    repairs=(SHARPER,),
    steps=PROOF.steps,
    witnesses=(
        Witness(
            "the memoriser, with D = 1",
            {
                "problem": "memoriser",
                "alpha": [1],
                "sizes": [1000],
                "points": 10_000,
                "noise": Fraction(1, 10),
                "delta": Fraction(1, 2),
                "dimension": 1,
            },
            sides=("4/5", "2 * sqrt(8 * log(32000) / 1000)"),
            outside=(PSEUDO_DIMENSION,),
        ),
    ),
)
