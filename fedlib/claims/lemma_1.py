"""Lemma 1: the modularity that hyperplane rounding keeps, in expectation."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.stats import binomtest

from fedlib.claims.arithmetic import at_most, equal, is_exact, same
from fedlib.claims.graphs import GRAPH, KAPPA, ON_SIMPLEX, WEIGHTS, draw_grouped_weights
from fedlib.claims.kappa import (
    THREE_PLANES,
    is_out_of_reach,
    keeps_positive_pairs,
    parts_negative_pairs,
)
from fedlib.claims.search import attack
from fedlib.claims.statement import (
    HOLDS_WITH_ASSUMPTIONS,
    Basis,
    Claim,
    Input,
    Instance,
    Proof,
    Statement,
    Witness,
)
from fedlib.grouping.modularity import SDP_CLIENTS, group_by_modularity, modularity_of
from fedlib.grouping.sdp import relax, round_by_hyperplanes

# Vectors in floats come from a solver, which meets its constraints only approximately.
SOLVER_SLACK = 1e-3
IN_EXPECTATION = "the bound is on the expected modularity"
NON_NEGATIVE = "no two vectors have a negative inner product"
TWO_AND_THREE = "the better of 2 and 3 hyperplanes is kept"


def expected_modularity(matrix: Any, vectors: Any, planes: int) -> Any:
    """The mean modularity of one rounding of unit `vectors` by `planes` hyperplanes.

    >>> float(expected_modularity(np.array([[1, -1], [-1, 1]]) / 4, np.eye(2), planes=2))
    0.375
    """
    gram = vectors @ vectors.T
    if is_exact(gram):
        apart = np.frompyfunc(sp.acos, 1, 1)(gram) / sp.pi
    else:
        np.fill_diagonal(gram, 1)
        apart = np.arccos(gram.clip(-1, 1)) / np.pi
    return (matrix * (1 - apart) ** planes).sum()


def _solve_relaxation(x: Instance) -> Any:
    if x.exact:
        raise ValueError("the solver works in floats; give vectors for exact arithmetic")
    if x.N > SDP_CLIENTS:
        raise ValueError(f"the relaxation is solved for at most {SDP_CLIENTS} clients, not {x.N}")
    return relax(x.B, tolerance=1e-5).vectors


def _rounded_modularity(x: Instance) -> Any:
    if x.reading == "one draw":
        # The unlucky draw: every normal points along the sum of the vectors.
        side = np.greater(x.gram.sum(axis=1), 0).astype(bool)
        return x.B[side[:, None] == side].sum()
    # The better of two draws has a mean of at least this, so the test is the stricter one.
    counts = (1,) if x.planes == "1" else (2, 3)
    return max(expected_modularity(x.B, x.vectors, planes) for planes in counts)


PRINTED = Statement(
    name="printed",
    text="kappa OPT - (1 - kappa) < Q, with kappa = 0.766",
    inputs={
        **WEIGHTS,
        "vectors": Input("the relaxation's unit vectors", "N r"),
        "reading": Input(
            "the mean Q, or the Q of an unlucky draw", choices=("expectation", "one draw")
        ),
        "planes": Input("how many hyperplanes", choices=("2 and 3", "1")),
    },
    derived={
        **GRAPH,
        "vectors": _solve_relaxation,
        "reading": lambda x: "expectation",
        "planes": lambda x: "2 and 3",
        "gram": lambda x: x.vectors @ x.vectors.T,
        "slack": lambda x: 0 if x.exact else SOLVER_SLACK,
    },
    hypotheses={
        **ON_SIMPLEX,
        "the vectors' relaxed modularity is at least OPT": lambda x: at_most(
            x.OPT - x.slack * x.P, (x.B * x.gram).sum()
        ),
        "the vectors have length 1": lambda x: equal(x.gram.diagonal(), 1),
    },
    completions={
        IN_EXPECTATION: lambda x: x.reading == "expectation",
        NON_NEGATIVE: lambda x: at_most(-x.slack, x.gram),
        TWO_AND_THREE: lambda x: x.planes == "2 and 3",
    },
    sides=lambda x: (x.guarantee, _rounded_modularity(x)),
    relation="<",
    draw=lambda draw: {"alpha": draw_grouped_weights(draw)["alpha"]},
    # One group has modularity 0, so a lower bound must exceed 0 to say anything.
    informative=lambda x, rhs: x.guarantee > 0,
    trials=60,
    climbs=60,
)

SHARPER = replace(
    PRINTED,
    name="sharper",
    text="kappa OPT - (1 - kappa) P <= E Q",
    hypotheses={**PRINTED.hypotheses, **PRINTED.completions},
    completions={},
    sides=lambda x: (x.kappa * x.OPT - (1 - x.kappa) * x.P, _rounded_modularity(x)),
    relation="<=",
    informative=lambda x, rhs: x.kappa * x.OPT - (1 - x.kappa) * x.P > 1e-6,
)


def _holds_on_weights(sides: Any, relation: Any, trials: int) -> bool:
    """Attack one line of the proof on the lemma's own generator."""
    line = Statement("line", "", WEIGHTS, sides, PRINTED.draw, derived=GRAPH, relation=relation)
    return attack(replace(line, trials=trials, climbs=trials)).survived


def _strangers(n: int) -> dict[str, Any]:
    """Clients who borrow nothing. Orthogonal vectors solve their relaxation."""
    return {"alpha": np.eye(n, dtype=int), "vectors": np.eye(n, dtype=int)}


PROOF = Proof()


@PROOF.step("relaxation", Basis.TESTED)
def _relaxation_is_above_opt() -> bool:
    """OPT <= the relaxation's value"""

    def sides(x: Instance) -> tuple[float, float]:
        solved = relax(x.B, tolerance=1e-5)
        value = np.vdot(x.B, solved.vectors @ solved.vectors.T)
        return x.OPT, min(value + SOLVER_SLACK * x.P, solved.upper_bound)

    return _holds_on_weights(sides, "<=", trials=21)


@PROOF.step("planes", Basis.TESTED)
def _planes_separate_by_angle() -> bool:
    """k planes keep a pair together with chance (1 - θ/π)^k"""
    rng, angles, draws = np.random.default_rng(0), np.array([0, 1, 2, 3]) * np.pi / 6, 1000
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    for planes in (2, 3):
        labels = np.array([round_by_hyperplanes(vectors, planes, rng) for _ in range(draws)])
        for together, angle in zip((labels == labels[:, :1]).sum(axis=0), angles, strict=True):
            if binomtest(together, draws, (1 - angle / np.pi) ** planes).pvalue < 1e-6:
                return False
    return True


@PROOF.step("positive-pairs", Basis.EVERY_N)
def _positive_pairs_stay_together() -> bool:
    """g(θ) >= κ cos θ on all of [0, π/2]"""
    return keeps_positive_pairs(KAPPA)


@PROOF.step("negative-pairs", Basis.EVERY_N)
def _negative_pairs_are_parted() -> bool:
    """1 - g(θ) >= κ (1 - cos θ) on all of [0, π/2]"""
    return parts_negative_pairs(KAPPA)


@PROOF.step("best-mixture", Basis.EVERY_N)
def _no_mixture_does_much_better() -> bool:
    """no p meets both conditions with κ = 0.7665"""
    return is_out_of_reach(sp.Rational(7665, 10000))


@PROOF.step("add-up", Basis.TESTED)
def _the_sum_keeps_kappa() -> bool:
    """E Q + P >= κ (R + P)"""

    def sides(x: Instance) -> tuple[float, float]:
        vectors, share = relax(x.B).vectors, float(THREE_PLANES)
        two, three = (expected_modularity(x.B, vectors, planes) for planes in (2, 3))
        relaxed = np.vdot(x.B, vectors @ vectors.T)
        return float(KAPPA) * (relaxed + x.P), (1 - share) * two + share * three + x.P

    return _holds_on_weights(sides, "<=", trials=12)


@PROOF.step("unshift", Basis.EVERY_N)
def _remove_the_shift() -> bool:
    """κ (OPT + P) - P exceeds the printed bound by (1 - κ)(1 - P)"""
    kappa, best, shift = sp.symbols("kappa OPT P")
    sharper = kappa * (best + shift) - shift
    return same(sharper - (kappa * best - (1 - kappa)), (1 - kappa) * (1 - shift))


@PROOF.step("shift-below-one", Basis.TESTED)
def _shift_is_below_one() -> bool:
    """P <= 1 - 1/N"""
    return _holds_on_weights(lambda x: (x.P, 1 - 1 / x.N), "<=", trials=90)


@PROOF.step("algorithm", Basis.TESTED)
def _algorithm_meets_the_bound() -> bool:
    """the library's best of many draws meets the bound"""

    def sides(x: Instance) -> tuple[float, float]:
        labels = group_by_modularity(x.alpha, solver="sdp", polish=False).labels
        return x.guarantee, modularity_of(x.alpha, labels)

    return _holds_on_weights(sides, "<", trials=12)


LEMMA_1 = Claim(
    id="lemma-1",
    title="Modularity of SDP rounding",
    chapter="lemma-1",
    book_says=HOLDS_WITH_ASSUMPTIONS,
    printed=PRINTED,
    repairs=(SHARPER,),
    steps=PROOF.steps,
    witnesses=(
        Witness(
            "2 strangers, an unlucky draw",
            {**_strangers(2), "reading": "one draw"},
            sides=("149/1000", 0),
            outside=(IN_EXPECTATION,),
        ),
        Witness(
            "9 strangers, one hyperplane",
            {**_strangers(9), "planes": "1"},
            sides=("2011/4500", "4/9"),
            outside=(TWO_AND_THREE,),
        ),
        Witness(
            "24 strangers, opposite vectors",
            {**_strangers(24), "vectors": [[1], [-1]] * 12},
            sides=("6001/12000", "1/2"),
            outside=(NON_NEGATIVE,),
        ),
    ),
)
