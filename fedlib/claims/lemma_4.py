"""Lemma 4: a constant turns the relaxed modularity into a sum of non-negative terms."""

from typing import Any

import numpy as np
import sympy as sp

from fedlib.claims.arithmetic import same
from fedlib.claims.draws import Draws
from fedlib.claims.graphs import (
    GRAPH,
    ON_SIMPLEX,
    WEIGHTS,
    draw_grouped_weights,
    exact_modularity_matrix,
    symbolic_graph,
)
from fedlib.claims.statement import HOLDS, Basis, Claim, Input, Instance, Proof, Statement


def _sides(x: Instance) -> tuple[Any, Any]:
    gram = x.vectors @ x.vectors.T
    shifted = np.maximum(x.B, 0) * gram + np.maximum(-x.B, 0) * (1 - gram)
    return (x.B * gram).sum() + x.P, shifted.sum()


def _draw(draw: Draws) -> dict[str, Any]:
    alpha = draw_grouped_weights(draw)["alpha"]
    return {"alpha": alpha, "vectors": draw.uniform(-1, 1, (len(alpha), 3))}


PRINTED = Statement(
    name="printed",
    text="the relaxed modularity + P == the shifted objective",
    inputs={**WEIGHTS, "vectors": Input("row i is client i's vector", "N r")},
    hypotheses=ON_SIMPLEX,
    derived=GRAPH,
    sides=_sides,
    relation="==",
    draw=_draw,
    informative=lambda x, rhs: x.P > 1e-9,
)

PROOF = Proof()


@PROOF.step("sum-zero", Basis.SMALL_N)
def _entries_sum_to_zero() -> bool:
    """the entries of B sum to 0"""
    matrices = [exact_modularity_matrix(symbolic_graph(n)) for n in (2, 3, 4)]
    return all(sp.cancel(sp.together(matrix.sum())) == 0 for matrix in matrices)


@PROOF.step("shift", Basis.EVERY_N)
def _shift_one_term() -> bool:
    """b x + (-b) = -b (1 - x)"""
    entry, product = sp.symbols("b x")
    return same(entry * product + (-entry), -entry * (1 - product))


LEMMA_4 = Claim(
    id="lemma-4",
    title="Shifted objective",
    chapter="lemma-1",
    book_says=HOLDS,
    reconstructed=False,
    printed=PRINTED,
    steps=PROOF.steps,
)
