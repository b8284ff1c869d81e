"""The gap: how far a client's bound rises when it takes other weights than its optimal ones.

Theorems 3 and 4 both bound it, and share what is here.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fedlib.claims.arithmetic import at_most, below, compare, largest, on_simplex, sqrt
from fedlib.claims.draws import Draws
from fedlib.claims.optimum import objective, optimal_weights, sampling_error
from fedlib.claims.statement import Formula, Input, Instance, Statement

FEDERATION = {
    "distances": Input("between the clients", "N N"),
    "sizes": Input("each client's rows", "N"),
    "lam": Input("the price of sampling error"),
    "client": Input("whose gap is bounded, from 0", whole=True),
}
WELL_POSED = {
    "distances are non-negative": lambda x: at_most(0, x.distances),
    "sizes are at least 1": lambda x: at_most(1, x.sizes),
    "lam > 0": lambda x: below(0, x.lam),
    "client is one of the N": lambda x: 0 <= x.client < len(x.sizes),
}
AT_MOST_ONE = {"distances are at most 1": lambda x: at_most(x.distances, 1)}


def _solve(x: Instance) -> tuple[Any, Any]:
    if not (below(0, x.lam) and below(0, x.sizes)):
        raise ValueError("optimal weights need a positive lam and positive sizes")
    return optimal_weights(x.distances, x.sizes, x.lam)


OPTIMA: dict[str, Formula] = {
    "client": lambda x: 0,
    "solved": _solve,
    "alpha": lambda x: x.solved[0],
    "zeta": lambda x: x.solved[1],
    "row": lambda x: x.distances[x.client],
    "worst_objective": lambda x: largest(x.row + x.lam / sqrt(x.sizes)),
}


def gap(x: Instance, weights: Any) -> Any:
    """``2 (f(weights) − ζ)`` for the instance's client."""
    return 2 * (objective(weights, x.row, x.sizes, x.lam) - x.zeta[x.client])


def gap_to_average(x: Instance, members: Any) -> Any:
    """The gap to the mean of the optimal weights of the clients marked in ``members``."""
    return gap(x, x.alpha[members].sum(axis=0) / int(members.sum()))


def beats_any_weights(x: Instance, bound: float) -> bool:
    """Is the bound under ``2 (F − ζ)``, the gap of the worst weights on the simplex?"""
    return below(bound, 2 * (x.worst_objective - x.zeta[x.client]))


def draw_federation(draw: Draws, most: int = 7) -> dict[str, Any]:
    """Clients on a line, around two points, with λ from nearly alone to nearly pooled."""
    n = draw.integer(2, most)
    spread = draw.log_uniform(0.003, 0.5)
    places = (spread * draw.uniform(size=most) + draw.integer(0, 1, most) * (1 - spread))[:n]
    sizes = np.round(draw.log_uniform(1, 1000, most))[:n]
    return {
        "distances": np.abs(places[:, None] - places),
        "sizes": sizes,
        "lam": draw.log_uniform(0.02, 2) * np.sqrt(sizes.max()),
    }


def draw_any_weights(draw: Draws) -> dict[str, Any]:
    federation = draw_federation(draw)
    return {**federation, "weights": draw.simplex(len(federation["sizes"]))}


def _gap_by_distance(x: Instance) -> tuple[Any, Any]:
    return gap(x, x.weights), x.worst_objective * abs(x.weights - x.alpha[x.client]).sum()


def _gap_by_angle(x: Instance) -> tuple[Any, Any]:
    best, above = x.alpha[x.client], x.row - x.zeta[x.client]
    along = (x.weights * best / x.sizes).sum() / sampling_error(best, x.sizes)
    too_far = x.weights * above * (compare(above, 0) > 0)
    return gap(x, x.weights), 2 * (
        x.lam * (sampling_error(x.weights, x.sizes) - along) + sum(too_far)
    )


BY_DISTANCE = Statement(
    name="distance",
    text="gap(a) <= F |a - alpha_i|_1",
    inputs={**FEDERATION, "weights": Input("any weight vector", "N")},
    derived=OPTIMA,
    hypotheses={**WELL_POSED, "weights are on the simplex": lambda x: on_simplex(x.weights)},
    sides=_gap_by_distance,
    draw=draw_any_weights,
    informative=beats_any_weights,
    trials=100,
    climbs=150,
)

BY_ANGLE = replace(
    BY_DISTANCE,
    name="angle",
    text="gap(a) = 2 lam s(a) (1 - cos theta) + 2 sum of a_j (d_j - zeta)_+",
    sides=_gap_by_angle,
    relation="==",
    informative=lambda x, rhs: True,
    trials=60,
    climbs=30,
)
