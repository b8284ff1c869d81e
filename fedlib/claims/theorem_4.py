"""Theorem 4: what a good client loses by taking the average weights of its K-median group."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from fedlib.claims import gap, lemma_3
from fedlib.claims.arithmetic import exactly, same
from fedlib.claims.draws import Draws
from fedlib.claims.search import hunt
from fedlib.claims.statement import (
    HOLDS_WITH_ASSUMPTIONS,
    Basis,
    Claim,
    Family,
    Formula,
    Input,
    Instance,
    Proof,
    Statement,
)
from fedlib.grouping.kmedian import KMedianGroups, group_by_kmedian, l1_distances

CLUSTERED = {**gap.FEDERATION, **lemma_3.CONSTANTS}
INPUTS = {
    **CLUSTERED,
    "average": Input("whose weights the group averages", choices=("ball", "all")),
}
ONLY_THE_BALL = "leftovers stay out of the average"
IN_A_BALL = "the client is no leftover"


def _algorithm_2(x: Instance) -> KMedianGroups:
    constants = {name: float(getattr(x, name)) for name in ("gamma", "eps", "t", "beta")}
    return group_by_kmedian(x.alpha.astype(float), x.k, seed=0, **constants)


def _estimate(x: Instance) -> Any:
    return lemma_3.DERIVED["estimate"](x) if x.exact else x.groups.cost / len(x.sizes)


DERIVED: dict[str, Formula] = {
    **lemma_3.DERIVED,
    **gap.OPTIMA,
    "groups": _algorithm_2,
    "estimate": _estimate,
    "average": lambda x: "ball",
    "members": lambda x: x.groups.labels == x.groups.labels[x.client],
    "ball": lambda x: x.members & ~x.groups.bad,
    "averaged": lambda x: x.ball if x.average == "ball" else x.members,
}
GOOD = {"the client is good": lambda x: not x.bad[x.client]}
PLACED = {IN_A_BALL: lambda x: x.ball[x.client]}


def _printed_sides(x: Instance) -> tuple[Any, Any]:
    critical = x.gamma * x.mean_cost / (x.t * x.eps)
    return gap.gap_to_average(x, x.averaged), 4 * (1 + x.lam) * critical


def _repaired_sides(x: Instance) -> tuple[Any, Any]:
    n, others = int(x.averaged.sum()), int((x.averaged & ~x.ball).sum())
    bound = x.worst_objective * (4 * (n - others - 1) * x.critical + 2 * others) / n
    return gap.gap_to_average(x, x.averaged), bound


def _good_only_sides(x: Instance) -> tuple[Any, Any]:
    cluster = x.landscape.labels == x.landscape.labels[x.client]
    return gap.gap_to_average(x, cluster & ~x.bad), 2 * x.worst_objective * x.critical


def _draw(draw: Draws) -> dict[str, Any]:
    federation = gap.draw_federation(draw, most=8)
    n = len(federation["sizes"])
    return federation | lemma_3.draw_constants(draw, draw.integer(1, 2), n)


def _draw_with_average(draw: Draws) -> dict[str, Any]:
    return {**_draw(draw), "average": draw.choice(("ball", "all"))}


PRINTED = Statement(
    name="printed",
    text="gap <= C gamma OPT / (eps t N), with C = 4 (1 + lam)",
    inputs=INPUTS,
    derived=DERIVED,
    hypotheses={**gap.WELL_POSED, **gap.AT_MOST_ONE, **lemma_3.STABLE, **GOOD},
    completions={ONLY_THE_BALL: lambda x: (x.averaged == x.ball).all(), **PLACED},
    sides=_printed_sides,
    draw=_draw,
    informative=gap.beats_any_weights,
    trials=50,
    climbs=60,
)

REPAIRED = replace(
    PRINTED,
    name="repaired",
    text="gap <= F (4 (n - b - 1) critical + 2 b) / n, for a ball and b leftovers",
    hypotheses={**gap.WELL_POSED, **lemma_3.IN_RANGE, **PLACED},
    completions={},
    sides=_repaired_sides,
    draw=_draw_with_average,
)

GOOD_ONLY = replace(
    PRINTED,
    name="good-only",
    text="gap <= 2 F critical, for the good clients of one optimal cluster",
    inputs=CLUSTERED,
    hypotheses={**gap.WELL_POSED, **lemma_3.IN_RANGE, **lemma_3.HAS_RIVAL_CENTRE, **GOOD},
    completions={},
    sides=_good_only_sides,
)


def _by_kind(between: list[list[Any]], kind: list[int]) -> Any:
    return exactly(between)[np.ix_(kind, kind)]


def loose_pair(n: int) -> dict[str, Any]:
    """Two clients that half agree, beside a crowd of identical ones: 4n clients in all."""
    distances = _by_kind([[0, "3/4", 1], ["3/4", 0, 1], [1, 1, 0]], [0, 1] + [2] * (4 * n - 2))
    federation = {"distances": distances, "sizes": [17] * (4 * n), "lam": sp.Rational(17, 4)}
    constants = {"k": 2, "gamma": sp.Rational(1, 2), "eps": sp.Rational(1, 4), "t": 20}
    return federation | constants | {"average": "all"}


def lone_client(t: int) -> dict[str, Any]:
    """Client 0 is a cluster by itself. DIVIDE spends both balls on two nearby pairs of twins."""
    distances = _by_kind([[0, 1, 1], [1, 0, "1/5"], [1, "1/5", 0]], [0, 1, 1, 2, 2])
    federation = {"distances": distances, "sizes": [100] + [26] * 4, "lam": sp.Rational(26, 5)}
    return federation | {"k": 2, "gamma": sp.Rational(1, 2), "eps": sp.Rational(1, 5), "t": t}


PROOF = Proof()


@PROOF.step("separation", Basis.TESTED)
def _good_clients_keep_apart() -> bool:
    """clients of different centres are at least their mean margin apart"""

    def sides(points: Any) -> tuple[float, float]:
        # Clients 0 and 1 have centres 2 and 3; a margin is how much farther the other centre is.
        apart = l1_distances(points)
        margins = apart[0, 3] - apart[0, 2], apart[1, 2] - apart[1, 3]
        return sum(margins) / 2, apart[0, 1]

    return hunt(sides, lambda draw: {"points": draw.simplex((4, 3))}, trials=60, climbs=60).survived


@PROOF.step("average", Basis.TESTED)
def _average_is_within_the_diameter() -> bool:
    """in a ball of radius r, each of n points is within 2r (n − 1)/n of their average"""

    def sides(points: Any) -> tuple[float, float]:
        n, radius = len(points), l1_distances(points)[-1].max()  # a ball about the last point
        return np.abs(points.mean(axis=0) - points[0]).sum(), 2 * radius * (n - 1) / n

    def draw(draw: Draws) -> dict[str, Any]:
        return {"points": draw.simplex((draw.integer(2, 6), 3))}

    return hunt(sides, draw, trials=60, climbs=60).survived


@PROOF.step("order", Basis.EVERY_N)
def _critical_distance_is_the_order() -> bool:
    """the greatest d̂* is γ OPT / (εtN)"""
    gamma, eps, t, beta, n, optimum = sp.symbols("gamma eps t beta N OPT", positive=True)
    greatest_estimate = beta * optimum / n
    return same(gamma * greatest_estimate / (beta * t * eps), gamma * optimum / (eps * t * n))


THEOREM_4 = Claim(
    id="theorem-4",
    title="Gap of a K-median group",
    chapter="theorem-4",
    book_says=HOLDS_WITH_ASSUMPTIONS,
    printed=PRINTED,
    repairs=(REPAIRED, GOOD_ONLY),
    steps=PROOF.steps,
    witnesses=(
        Family(
            "a leftover in the average",
            loose_pair,
            ratio=lambda n: 25 * (sp.sqrt(34) - 5) * n / 63,
            at=(1, 4),
            outside=(ONLY_THE_BALL,),
        ),
        Family(
            "a good client left over",
            lone_client,
            ratio=lambda t: 25 * t / 124,
            at=(8, 16),
            outside=(IN_A_BALL,),
        ),
    ),
)
