"""Section E's result: the distance between two clients is bounded by their "JS" divergence."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from fedlib.claims.arithmetic import at_most, equal, exactly, is_exact, log, same
from fedlib.claims.draws import Draws
from fedlib.claims.evaluation import evaluate
from fedlib.claims.pairs import (
    ARE_DISTRIBUTIONS,
    PAIR,
    about_a_pair,
    draw_pair,
    half_jeffreys,
    jensen_shannon,
    kullback_leibler,
    overlap,
    total_variation,
)
from fedlib.claims.search import hunt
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
from fedlib.distances import divergence_bound, exact_ipm

MEANINGS = {"half-jeffreys": half_jeffreys, "jensen-shannon": jensen_shannon}
UNIT_RANGE = "each loss has a range of at most 1"
BY_FORMULA = "JS is half the Jeffreys divergence"


def _distance(x: Instance) -> Any:
    # A constant added to a loss cancels in the gap, but its rounding error would not.
    losses = x.losses - x.losses.min(axis=1, keepdims=True)
    risks = np.stack([losses @ x.p, losses @ x.q])
    return np.abs(risks[0] - risks[1]).max() if x.exact else exact_ipm(risks)[0, 1]


def _bound(divergence: Any) -> Any:
    if is_exact(divergence):
        return min(1 - sp.exp(-divergence) / 2, sp.sqrt(divergence / 2))
    return divergence_bound(divergence)


def _draw_losses(draw: Draws, loss_range: float = 1) -> dict[str, Any]:
    pair = draw_pair(draw)
    return {**pair, "losses": draw.uniform(0, loss_range, (2, len(pair["p"])))}


PRINTED = Statement(
    name="printed",
    text="d <= min(1 - exp(-JS) / 2, sqrt(JS / 2))",
    inputs={
        **PAIR,
        "losses": Input("a row per hypothesis, by default the worst 0-1 loss", "H C"),
        "js": Input("the meaning of JS", choices=tuple(MEANINGS)),
    },
    derived={
        "losses": lambda x: 1 * (x.p > x.q)[None],
        "loss_range": lambda x: (x.losses.max(axis=1) - x.losses.min(axis=1)).max(),
        "js": lambda x: "half-jeffreys",
    },
    hypotheses=ARE_DISTRIBUTIONS,
    completions={
        UNIT_RANGE: lambda x: at_most(x.loss_range, 1),
        BY_FORMULA: lambda x: x.js == "half-jeffreys",
    },
    sides=lambda x: (_distance(x), _bound(MEANINGS[x.js](x.p, x.q))),
    draw=_draw_losses,
    informative=lambda x, rhs: rhs < 1,
)

SCALED = replace(
    PRINTED,
    name="scaled",
    text="d <= mu min(1 - exp(-J) / 2, sqrt(J / 2)), for losses of range mu",
    inputs={name: spec for name, spec in PRINTED.inputs.items() if name != "js"},
    completions={},
    sides=lambda x: (_distance(x), x.loss_range * _bound(half_jeffreys(x.p, x.q))),
    draw=lambda draw: _draw_losses(draw, draw.uniform(0, 5)),
    informative=lambda x, rhs: rhs < x.loss_range,
)


def _least_half_jeffreys(x: Instance) -> Any:
    # The overlap is 1 - V, and keeps its digits where V rounds to 1.
    v, common = total_variation(x.p, x.q), overlap(x.p, x.q)
    if common == 0:
        return sp.oo if x.exact else np.inf
    return v * (log(1 + v) - log(common))


def _least_jensen_shannon(x: Instance) -> Any:
    v, common = total_variation(x.p, x.q), overlap(x.p, x.q)
    return ((1 + v) * log(1 + v) + (common * log(common) if common > 0 else 0)) / 2


TIGHT_JEFFREYS = about_a_pair(
    name="half-jeffreys",
    text="2 V artanh V <= J",
    sides=lambda x: (_least_half_jeffreys(x), half_jeffreys(x.p, x.q)),
    informative=lambda x, rhs: rhs < np.inf,
)

TIGHT_JENSEN_SHANNON = replace(
    TIGHT_JEFFREYS,
    name="jensen-shannon",
    text="((1 + V) log(1 + V) + (1 - V) log(1 - V)) / 2 <= JS",
    sides=lambda x: (_least_jensen_shannon(x), jensen_shannon(x.p, x.q)),
    informative=lambda x, rhs: overlap(x.p, x.q) > 0,
)


_MIRROR = {"p": [Fraction(3, 4), Fraction(1, 4)], "q": [Fraction(1, 4), Fraction(3, 4)]}

PROOF = Proof()


@PROOF.step("variation", Basis.TESTED)
def _distance_within_variation() -> bool:
    """d ≤ μ V"""

    def sides(p: Any, q: Any, losses: Any) -> tuple[float, float]:
        return exact_ipm([losses @ p, losses @ q])[0, 1], 3 * total_variation(p, q)

    return hunt(sides, lambda draw: _draw_losses(draw, 3), trials=100, climbs=100).survived


@PROOF.step("pinsker", Basis.CITED)
def _pinsker() -> bool:
    """Pinsker's inequality, 2 V² ≤ KL (also tested)"""

    def sides(p: Any, q: Any) -> tuple[float, float]:
        return 2 * total_variation(p, q) ** 2, kullback_leibler(p, q)

    return hunt(sides, draw_pair, trials=100, climbs=100).survived


@PROOF.step("average", Basis.EVERY_N)
def _average_both_directions() -> bool:
    """average both directions, solve for V"""
    v, forward, backward, j = sp.symbols("V KL_pq KL_qp J", positive=True)
    by_pinsker = (forward - 2 * v**2) / 2 + (backward - 2 * v**2) / 2
    by_lemma_8 = (forward + sp.log(2 - 2 * v)) / 2 + (backward + sp.log(2 - 2 * v)) / 2
    # Each is non-negative, falls as V grows, and reaches zero at the printed bound.
    bounds = {by_pinsker: sp.sqrt(j / 2), by_lemma_8: 1 - sp.exp(-j) / 2}
    return all(
        same(slack.subs({v: at, backward: 2 * j - forward}), 0) for slack, at in bounds.items()
    )


@PROOF.step("one-outcome", Basis.EVERY_N)
def _one_outcome() -> bool:
    """an outcome adds w ψ(r) to J, w φ(r) to JS"""
    w, up, down = sp.symbols("w up down", positive=True)  # up = 1 + r, down = 1 - r
    p, q, r = w * up, w * down, (up - down) / 2
    jeffreys = (p * sp.log(p / q) + q * sp.log(q / p)) / 2
    shannon = (p * sp.log(p / w) + q * sp.log(q / w)) / 2
    return same(jeffreys, w * r * sp.log(up / down)) and same(
        shannon, w * (up * sp.log(up) + down * sp.log(down)) / 2
    )


@PROOF.step("convexity", Basis.EVERY_N)
def _convexity() -> bool:
    """ψ″ = 4 / (1 − r²)² and φ″ = 1 / (1 − r²)"""
    r = sp.Symbol("r")
    psi = r * (sp.log(1 + r) - sp.log(1 - r))
    phi = ((1 + r) * sp.log(1 + r) + (1 - r) * sp.log(1 - r)) / 2
    return same(psi.diff(r, 2), 4 / (1 - r**2) ** 2) and same(phi.diff(r, 2), 1 / (1 - r**2))


@PROOF.step("tight", Basis.TESTED)
def _mirror_images_are_tight() -> bool:
    """mirror images give equality"""
    mirrors = [exactly([1 + v, 1 - v]) / 2 for v in (Fraction(1, 5), Fraction(1, 2))]
    results = [
        evaluate(form, {"p": p, "q": p[::-1]}, exact=True)
        for form in (TIGHT_JEFFREYS, TIGHT_JENSEN_SHANNON)
        for p in mirrors
    ]
    return all(equal(result.lhs, result.rhs) for result in results)


DIVERGENCE = Claim(
    id="divergence",
    title='Distance against "JS"',
    chapter="divergences",
    book_says=HOLDS_WITH_ASSUMPTIONS,
    printed=PRINTED,
    repairs=(SCALED, TIGHT_JEFFREYS, TIGHT_JENSEN_SHANNON),
    witnesses=(
        Witness(
            "values in [−1, 1]",
            {**_MIRROR, "losses": [[1, -1]]},
            sides=("1", "sqrt(log(3)) / 2"),
            outside=(UNIT_RANGE,),
        ),
        Witness(
            "the usual Jensen–Shannon",
            {**_MIRROR, "js": "jensen-shannon"},
            sides=("1/2", "sqrt(3 * log(3) / 8 - log(2) / 2)"),
            outside=(BY_FORMULA,),
        ),
    ),
    steps=PROOF.steps,
)
