"""Section E's lemmas, for distributions on finitely many outcomes."""

from typing import Any

import numpy as np
import sympy as sp

from fedlib.claims.arithmetic import exactly, exp, same, sqrt, summed
from fedlib.claims.pairs import about_a_pair, draw_pair, kullback_leibler, overlap, total_variation
from fedlib.claims.search import hunt
from fedlib.claims.statement import HOLDS, Basis, Claim, Instance, Proof

MAX_OUTCOMES = 16


def _largest_disagreement(x: Instance) -> Any:
    """Total variation by its definition: try every event."""
    if len(x.p) > MAX_OUTCOMES:
        raise ValueError(f"lemma-6 tries every event, so it takes at most {MAX_OUTCOMES} outcomes")
    events = exactly([0]) if x.exact else np.zeros(1)
    for difference in x.p - x.q:
        events = np.append(events, events + difference)
    return np.abs(events).max()


PROOF_6 = Proof()


@PROOF_6.step("balance", Basis.EVERY_N)
def _parts_balance() -> bool:
    """both excesses and ½ Σ |p − q| equal 1 − o"""
    # At each outcome p = low + p_extra and q = low + q_extra, and one of the extras is zero.
    low, p_extra, q_extra, common, p_total, q_total = sp.symbols("low p_extra q_extra o P Q")
    totals = {low: common, p_extra: p_total, q_extra: q_total}
    masses = [summed(low + p_extra, totals) - 1, summed(low + q_extra, totals) - 1]
    solved = sp.solve(masses, [p_total, q_total])
    half_l1 = summed((p_extra + q_extra) / 2, totals).subs(solved)
    return all(same(value, 1 - common) for value in (*solved.values(), half_l1))


@PROOF_6.step("best-event", Basis.TESTED)
def _no_event_does_better() -> bool:
    """no event beats {q ≥ p}"""

    def draw_event(draw: Any) -> dict[str, Any]:
        pair = draw_pair(draw)
        return {**pair, "event": draw.integer(0, 1, len(pair["p"]))}

    def sides(p: Any, q: Any, event: Any) -> tuple[float, float]:
        return abs(event @ (q - p)), (q >= p) @ (q - p)

    return hunt(sides, draw_event, trials=150, climbs=150).survived


LEMMA_6 = Claim(
    id="lemma-6",
    title="Scheffé's identity",
    chapter="divergences",
    book_says=HOLDS,
    reconstructed=False,
    printed=about_a_pair(
        name="printed",
        text="max over events of |P(A) - Q(A)| = sum of |p - q| / 2",
        sides=lambda x: (_largest_disagreement(x), total_variation(x.p, x.q)),
        relation="==",
    ),
    steps=PROOF_6.steps,
)


PROOF_7 = Proof()


@PROOF_7.step("cauchy", Basis.EVERY_N)
def _cauchy_schwarz() -> bool:
    """ρ² ≤ o (2 − o), by a sum of squares"""
    # a and b are the roots of min(p, q) and max(p, q) at one outcome.
    a, b, o, affinity = sp.symbols("a b o affinity", positive=True)
    squares = summed((affinity * a - o * b) ** 2, {a**2: o, b**2: 2 - o, a * b: affinity})
    return same(squares / o, o * (2 - o) - affinity**2)


@PROOF_7.step("drop-square", Basis.EVERY_N)
def _drop_the_square() -> bool:
    """o (2 − o) ≤ 2 o"""
    o = sp.Symbol("o")
    return same(2 * o - o * (2 - o), o**2)


LEMMA_7 = Claim(
    id="lemma-7",
    title="Le Cam's inequality",
    chapter="divergences",
    book_says=HOLDS,
    reconstructed=False,
    printed=about_a_pair(
        name="printed",
        text="(sum of sqrt(p q))^2 / 2 <= sum of min(p, q)",
        sides=lambda x: (sqrt(x.p * x.q).sum() ** 2 / 2, overlap(x.p, x.q)),
        informative=lambda x, rhs: rhs > 0,
    ),
    steps=PROOF_7.steps,
)


PROOF_8 = Proof()


@PROOF_8.step("exponent", Basis.EVERY_N)
def _sign_of_the_exponent() -> bool:
    """2 Σ p log √(q/p) = −KL"""
    p, q, kl = sp.symbols("p q KL", positive=True)
    term = sp.expand_log(2 * p * sp.log(sp.sqrt(q / p)))
    entropy = sp.Symbol("entropy")
    return same(summed(term, {p * sp.log(p): -entropy, p * sp.log(q): -entropy - kl}), -kl)


@PROOF_8.step("jensen", Basis.TESTED)
def _jensen() -> bool:
    """ρ² ≥ exp(−KL)"""

    def sides(p: Any, q: Any) -> tuple[float, float]:
        return np.exp(-kullback_leibler(p, q)), np.sqrt(p * q).sum() ** 2

    return hunt(sides, draw_pair, trials=150, climbs=150).survived


LEMMA_8 = Claim(
    id="lemma-8",
    title="The Bretagnolle–Huber inequality",
    chapter="divergences",
    book_says=HOLDS,
    reconstructed=False,
    printed=about_a_pair(
        name="printed",
        text="exp(-KL(p || q)) / 2 <= sum of min(p, q)",
        derived={"kl": lambda x: kullback_leibler(x.p, x.q)},
        sides=lambda x: (exp(-x.kl) / 2, overlap(x.p, x.q)),
        informative=lambda x, rhs: x.kl < np.inf,
    ),
    steps=PROOF_8.steps,
)
