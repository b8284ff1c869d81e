"""Theorem 3: what a good client loses by taking the average weights of its modularity group."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.sparse.csgraph import shortest_path

from fedlib.claims import gap
from fedlib.claims.arithmetic import at_most, below, compare, equal, exactly, largest, same, sqrt
from fedlib.claims.draws import Draws
from fedlib.claims.graphs import exact_modularity_matrix
from fedlib.claims.optimum import objective, optimal_weights, sampling_error
from fedlib.claims.partitions import best_partition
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
from fedlib.grouping.modularity import bad_clients, group_by_modularity

GROUPED = {**gap.FEDERATION, "labels": Input("groups; Algorithm 1's if omitted", "N", whole=True)}
INPUTS = {
    **GROUPED,
    "tau": Input("the least weight of an edge that paths may use"),
    "average": Input("whose weights the group averages", choices=("good", "all")),
}
ONLY_GOOD = "only good clients are averaged"


def _good_members(x: Instance) -> Any:
    from_zero = np.unique(x.labels, return_inverse=True)[1]
    return x.members & ~bad_clients(x.alpha.astype(float), from_zero)


def _lightest_strong_edge(x: Instance) -> Any:
    strong = compare(len(x.sizes) * x.overlap, 1) >= 0
    edges = x.overlap[np.triu(strong, 1)]
    return -largest(-edges) if len(edges) else 1


def _hops(x: Instance) -> float:
    """The most edges that the client needs to reach a good client of its group."""
    source = int(x.good[: x.client].sum())
    edges = compare(x.overlap, x.tau) >= 0
    return float(shortest_path(edges, unweighted=True, indices=source).max())


DERIVED: dict[str, Formula] = {
    **gap.OPTIMA,
    "labels": lambda x: group_by_modularity(x.alpha.astype(float), "sdp", polish=False).labels,
    "average": lambda x: "good",
    "members": lambda x: x.labels == x.labels[x.client],
    "good": _good_members,
    "averaged": lambda x: x.good if x.average == "good" else x.members,
    "overlap": lambda x: x.alpha[x.good] @ x.alpha[x.good].T,
    "tau": _lightest_strong_edge,
    "hops": _hops,
    "reach": lambda x: int(x.hops) * (1 - x.tau),
}
CONNECTED = {
    "the client is good": lambda x: x.good[x.client],
    "tau <= 1": lambda x: at_most(x.tau, 1),
    "edges of weight >= tau join the good clients": lambda x: np.isfinite(x.hops),
}


def _printed_sides(x: Instance) -> tuple[Any, Any]:
    n = x.number(len(x.sizes))
    bound = 2 * (sqrt(n) + x.lam) * x.reach * sqrt(n / (n - 1))
    return gap.gap_to_average(x, x.averaged), bound


def _repaired_sides(x: Instance) -> tuple[Any, Any]:
    n, bad = int(x.averaged.sum()), int((x.averaged & ~x.good).sum())
    reach = x.reach if at_most(x.reach, 1) else 1
    bound = 2 * x.worst_objective * ((n - bad - 1) * reach + bad) / n
    return gap.gap_to_average(x, x.averaged), bound


def _average_sides(x: Instance) -> tuple[Any, Any]:
    rises = (x.zeta - x.zeta[x.client] + x.row)[x.averaged]
    return gap.gap_to_average(x, x.averaged), 2 * rises.sum() / len(rises)


def _is_pseudometric(x: Instance) -> bool:
    d = x.distances
    through_each = all(at_most(d, d[:, [k]] + d[k]) for k in range(len(d)))
    return equal(d.diagonal(), 0) and equal(d, d.T) and through_each


def _draw_groups(draw: Draws) -> dict[str, Any]:
    """Client 0's group is everyone within some distance of it. The bounds cover any group."""
    federation = gap.draw_federation(draw)
    return {**federation, "labels": federation["distances"][0] > draw.uniform(0, 1.5)}


def _draw_groups_and_average(draw: Draws) -> dict[str, Any]:
    return {**_draw_groups(draw), "average": draw.choice(("good", "all"))}


PRINTED = Statement(
    name="printed",
    text="gap <= C eta (1 - tau) sqrt(N / (N - 1)), with the proof's C = 2 (sqrt(N) + lam)",
    inputs=INPUTS,
    derived=DERIVED,
    hypotheses={
        "N >= 2": lambda x: len(x.sizes) >= 2,
        **gap.WELL_POSED,
        **gap.AT_MOST_ONE,
        **CONNECTED,
        "tau >= 1/N": lambda x: at_most(1, len(x.sizes) * x.tau),
    },
    completions={ONLY_GOOD: lambda x: (x.averaged == x.good).all()},
    sides=_printed_sides,
    draw=_draw_groups_and_average,
    informative=gap.beats_any_weights,
    trials=80,
    climbs=90,
)

REPAIRED = replace(
    PRINTED,
    name="repaired",
    text="gap <= 2 F ((n - b - 1) min(1, eta (1 - tau)) + b) / n",
    hypotheses={**gap.WELL_POSED, **CONNECTED},
    completions={},
    sides=_repaired_sides,
)

AVERAGE = replace(
    REPAIRED,
    name="average",
    text="gap <= 2 mean of (zeta_j - zeta_i + d_ij) over the averaged clients",
    inputs={**GROUPED, "average": INPUTS["average"]},
    hypotheses={**gap.WELL_POSED, "distances are a pseudometric": _is_pseudometric},
    sides=_average_sides,
)


def one_bad_client(r: int) -> dict[str, Any]:
    """Twins whose edge tends to 1 as r grows, a client tied weakly to them, and four others."""
    kind = [0, 0, 1, 2, 2, 2, 2]
    between = exactly([[0, "1/2", 1], ["1/2", 0, 1], [1, 1, 0]])
    return {
        "distances": between[np.ix_(kind, kind)],
        "sizes": [4 * r - 1, 1, r, 4 * r - 3, 1, 1, 1],
        "lam": sp.sqrt(sp.Rational(34 * r, 125)),
        "average": "all",
    }


PROOF = Proof()


@PROOF.step("bars-outside", Basis.REFUTED)
def _bars_outside_the_sum() -> bool:
    """with the bars outside the sum, the line reads 11/12 ≤ 5/12"""
    distances, sizes, group = exactly([0, 1]), exactly([16, 9]), exactly(["1/2", "1/2"])
    best, zeta = optimal_weights(distances, sizes, exactly(1))
    left = 2 * (objective(group, distances, sizes, 1) - zeta)
    right = 2 * abs((group - best).sum()) + 2 * sampling_error(group - best, sizes)
    return (left, right) == (sp.Rational(11, 12), sp.Rational(5, 12)) and below(right, left)


@PROOF.step("bars-inside", Basis.TESTED)
def _bars_inside_the_sum() -> bool:
    """gap ≤ 2 ‖Δ‖₁ + 2λ ‖Δ‖₂ if distances are at most 1"""

    def sides(distances: Any, sizes: Any, lam: float, weights: Any) -> tuple[float, float]:
        best, zeta = optimal_weights(distances[0], sizes, lam)
        left = 2 * (objective(weights, distances[0], sizes, lam) - zeta)
        return left, 2 * np.abs(weights - best).sum() + 2 * lam * np.linalg.norm(weights - best)

    return hunt(sides, gap.draw_any_weights, trials=60, climbs=60).survived


@PROOF.step("sharp", Basis.SMALL_N)
def _constant_is_sharp() -> bool:
    """for two clients, gap / (F ‖Δ‖₁) tends to 1 as the first grows"""
    lam, d, own, other = sp.symbols("lam d m_1 m_2", positive=True)
    # Once client 1 is large enough to stay alone, weights (0, 1) are at distance 2 from its own.
    best, worst = objective(exactly(np.eye(2)), exactly([0, d]), exactly([own, other]), lam)
    return sp.limit(2 * (worst - best) / (2 * (d + lam / sp.sqrt(other))), own, sp.oo) == 1


@PROOF.step("paths", Basis.TESTED)
def _paths_keep_weights_close() -> bool:
    """the ends of a path of η edges are within 2 min(1, η (1 − τ))"""

    def sides(path: Any) -> tuple[float, float]:
        hops, tau = len(path) - 1, (path[:-1] * path[1:]).sum(axis=1).min()
        return np.abs(path[-1] - path[0]).sum(), 2 * min(1, hops * (1 - tau))

    def draw(draw: Draws) -> dict[str, Any]:
        away = draw.uniform() * draw.simplex((draw.integer(2, 4), 3))  # from a common corner
        return {"path": away + np.outer(1 - away.sum(axis=1), [1, 0, 0])}

    return hunt(sides, draw, trials=60, climbs=60).survived


@PROOF.step("implies-printed", Basis.EVERY_N)
def _repair_implies_printed() -> bool:
    """(√N + λ) √(N/(N − 1)) − (1 + λ) is a sum of two non-negative terms"""
    lam, n = sp.symbols("lam N", positive=True)
    root, factor = sp.sqrt(n), sp.sqrt(n / (n - 1))
    surplus = (root - 1) * factor + (1 + lam) * (factor - 1)
    return same((root + lam) * factor - (1 + lam), surplus)


@PROOF.step("best-modularity", Basis.SMALL_N)
def _witness_has_best_modularity() -> bool:
    """at r = 400 no partition has a higher modularity, and the third client is bad"""
    witness = one_bad_client(400)
    alpha, _ = optimal_weights(witness["distances"], exactly(witness["sizes"]), witness["lam"])
    overlap = alpha @ alpha.T
    _, labels = best_partition(exact_modularity_matrix(overlap))
    return labels.tolist() == [0, 0, 0, 1, 1, 1, 1] and below(7 * overlap[:2, 2], 1)


@PROOF.step("levels", Basis.TESTED)
def _levels_move_slowly() -> bool:
    """ζⱼ − ζᵢ ≤ dᵢⱼ for a pseudometric"""

    def sides(distances: Any, sizes: Any, lam: float) -> tuple[float, float]:
        _, zeta = optimal_weights(distances[:2], sizes, lam)
        return zeta[1] - zeta[0], distances[0, 1]

    return hunt(sides, gap.draw_federation, trials=60, climbs=60).survived


@PROOF.step("angle", Basis.EVERY_N)
def _angle_identity() -> bool:
    """each client's term of α · d splits into the level, the angle and the excess"""
    # For one client j: under water (depth > 0, height = 0), or above it (depth = 0).
    a, m, lam, s_best, zeta, depth, height = sp.symbols("a m lam s zeta depth height")
    distance, best = zeta - depth + height, m * depth * s_best / lam
    return same(a * distance, a * zeta - lam * (a * best / m) / s_best + a * height)


THEOREM_3 = Claim(
    id="theorem-3",
    title="Gap of a modularity group",
    chapter="theorem-3",
    book_says=HOLDS_WITH_ASSUMPTIONS,
    printed=PRINTED,
    repairs=(REPAIRED, AVERAGE, gap.BY_DISTANCE, gap.BY_ANGLE),
    steps=PROOF.steps,
    witnesses=(
        Family(
            "a bad client in the average",
            one_bad_client,
            ratio=lambda r: sp.sqrt(r) / 15,
            at=(25, 400),
            outside=(ONLY_GOOD,),
        ),
    ),
)
