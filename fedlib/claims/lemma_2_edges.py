"""Lemma 2, first half: how many weak edges can lie inside the groups."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from fedlib.claims.arithmetic import at_most, below, equal, exactly, same
from fedlib.claims.draws import Draws
from fedlib.claims.graphs import (
    GRAPH,
    ON_SIMPLEX,
    PARTITION,
    draw_grouped_weights,
    draw_mixtures,
    exact_modularity_matrix,
    symbolic_graph,
)
from fedlib.claims.lemma_2_examples import faint_groups, hub_and_leaves, split_twins, two_strangers
from fedlib.claims.partitions import all_partitions
from fedlib.claims.search import attack
from fedlib.claims.statement import (
    FAILS_AS_PRINTED,
    Basis,
    Claim,
    Input,
    Instance,
    Proof,
    Statement,
    Witness,
)

LOOPS = ("kept", "dropped")
IS_DEFINED = {
    **ON_SIMPLEX,
    "there are at least 2 clients": lambda x: len(x.alpha) >= 2,
    "the graph has an edge": lambda x: below(0, x.W),
}


def _printed_sides(x: Instance) -> tuple[Any, Any]:
    inside = (x.kappa + 1) * x.OPT - (x.K - 1) / x.K
    return x.Z, x.N / (2 * (x.N - 1)) * ((x.N**2 - x.K * x.N) / x.K - 2 * x.W * inside)


def _repaired_sides(x: Instance) -> tuple[Any, Any]:
    squares = sum(size**2 for size in x.group_sizes)
    spare = squares - x.N + x.U.trace() - 2 * x.W * (x.Q + 1 / x.K)
    return x.Z, x.N / (2 * (x.N - 1)) * spare


def _draw(draw: Draws) -> dict[str, Any]:
    loops, shuffled = draw.choice(LOOPS), draw.uniform() < 0.25
    values = draw_grouped_weights(draw)
    if shuffled:
        values["labels"] = draw.integer(0, 2, len(values["labels"]))
    return {**values, "loops": loops}


def _draw_equal_groups(draw: Draws) -> dict[str, Any]:
    groups, size = draw.integer(1, 4), draw.integer(2, 4)
    labels = np.repeat(range(min(groups, 8 // size)), size)
    alpha, strays = draw_mixtures(draw, labels), draw.uniform()
    # One client drifts from its hub, so that weak edges can appear in a tight group.
    alpha[-1] = (1 - strays) * alpha[-1] + strays * np.eye(len(labels))[-1]
    return {"alpha": alpha, "labels": labels, "loops": "dropped"}


PRINTED = Statement(
    name="printed",
    text="Z <= N / (2 (N - 1)) [(N^2 - K N) / K - 2 W ((kappa + 1) OPT - (K - 1) / K)]",
    inputs={**PARTITION, "loops": Input("the diagonal of U", choices=LOOPS)},
    derived=GRAPH,
    hypotheses={**IS_DEFINED, "Q meets Lemma 1's bound": lambda x: below(x.guarantee, x.Q)},
    completions={"there are at most 8 groups": lambda x: x.K <= 8},
    sides=_printed_sides,
    draw=_draw,
    informative=lambda x, rhs: below(rhs, x.pairs),
    trials=120,
    climbs=120,
)

REPAIRED = replace(
    PRINTED,
    name="repaired",
    text="Z <= N / (2 (N - 1)) [sum of N_k^2 - N + trace U - 2 W (Q + 1 / K)]",
    hypotheses=IS_DEFINED,
    completions={},
    sides=_repaired_sides,
    trials=200,
    climbs=300,
)

EQUAL_GROUPS = replace(
    PRINTED,
    name="equal-groups",
    hypotheses={
        **PRINTED.hypotheses,
        "the loops are dropped": lambda x: x.loops == "dropped",
        "the groups have equal sizes": lambda x: len(set(x.group_sizes)) == 1,
        "OPT <= kappa, or the partition is optimal": lambda x: (
            at_most(x.OPT, x.kappa) or equal(x.Q, x.OPT)
        ),
    },
    completions={},
    draw=_draw_equal_groups,
)


PROOF = Proof()


@PROOF.step("by-groups", Basis.SMALL_N)
def _modularity_by_groups() -> bool:
    """Q = W_in / W - sum of (v_k / 2W)^2"""
    graph = symbolic_graph(3)
    total, matrix = graph.sum() / 2, exact_modularity_matrix(graph)
    for labels in all_partitions(3):
        groups = [labels == k for k in set(labels)]
        inside = sum(graph[group][:, group].sum() / 2 for group in groups)
        volumes = sum(graph[group].sum() ** 2 for group in groups)
        difference = (
            matrix[labels[:, None] == labels].sum() - inside / total + volumes / (4 * total**2)
        )
        if sp.cancel(sp.together(difference)) != 0:
            return False
    return True


@PROOF.step("cauchy", Basis.SMALL_N)
def _squares_are_least_when_equal() -> bool:
    """sum of v_k^2 - (sum of v_k)^2 / K is a sum of squares"""
    parts = [np.array(sp.symbols(f"v:{k}")) for k in range(1, 7)]
    return all(same(v @ v - v.sum() ** 2 / len(v), sum((v - v.sum() / len(v)) ** 2)) for v in parts)


@PROOF.step("cap", Basis.TESTED)
def _weight_inside_is_capped() -> bool:
    """W_in <= T / 2 + Z / N + (E - Z)"""

    def sides(x: Instance) -> tuple[float, float]:
        return x.U[x.together].sum() / 2, x.U.trace() / 2 + x.Z / x.N + (x.pairs - x.Z)

    return attack(
        replace(REPAIRED, sides=sides, informative=lambda x, rhs: x.pairs > 0, climbs=90)
    ).survived


@PROOF.step("solve", Basis.EVERY_N)
def _solve_for_weak_edges() -> bool:
    """the two bounds on W_in give the bound on Z"""
    n, k, weak, squares, trace, total, q = sp.symbols("N K Z S T W Q")
    spare = trace / 2 + weak / n + ((squares - n) / 2 - weak) - total * (q + 1 / k)
    bound = n / (2 * (n - 1)) * (squares - n + trace - 2 * total * (q + 1 / k))
    return same(spare, (n - 1) / n * (bound - weak))


@PROOF.step("loops", Basis.REFUTED)
def _loops_are_left_out() -> bool:
    """with loops, W (Q + 1/K) <= Z / N + (E - Z)"""
    x = Instance(two_strangers(), GRAPH, exact=True)
    return below(x.Z / x.N + (x.pairs - x.Z), x.W * (x.Q + 1 / x.K))


@PROOF.step("reversed", Basis.REFUTED)
def _squares_are_reversed() -> bool:
    """sum of N_k^2 <= N^2 / K"""
    sizes = exactly(np.bincount(faint_groups()["labels"]))
    return below(sizes.sum() ** 2 / len(sizes), sizes @ sizes)


@PROOF.step("kappa", Basis.REFUTED)
def _kappa_becomes_opt() -> bool:
    """κ OPT + κ = (κ + 1) OPT; they differ by OPT - κ"""
    kappa, best, k = sp.symbols("kappa OPT K")
    before, after = kappa * best + kappa - 1 + 1 / k, (kappa + 1) * best - (k - 1) / k
    return same(after - before, best - kappa)


LEMMA_2_EDGES = Claim(
    id="lemma-2-edges",
    title="Bound on weak edges",
    chapter="lemma-2",
    book_says=FAILS_AS_PRINTED,
    printed=PRINTED,
    repairs=(REPAIRED, EQUAL_GROUPS),
    steps=PROOF.steps,
    witnesses=(
        Witness("2 strangers, loops kept", two_strangers(), sides=(0, "-383/500")),
        Witness(
            "faint groups, loops dropped",
            {**faint_groups(), "loops": "dropped"},
            sides=(11, "9622051335181/943457608800"),
        ),
        Witness(
            "hub and leaves, loops dropped",
            {**hub_and_leaves(), "loops": "dropped"},
            sides=(28, "946847/34000"),
        ),
        Witness(
            "split twins, loops dropped",
            {**split_twins(), "loops": "dropped"},
            sides=(0, "-5921/39375"),
        ),
    ),
)
