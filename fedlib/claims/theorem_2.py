"""Theorem 2: the weights that minimise one client's bound, in closed form."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from fedlib.claims.arithmetic import at_most, below, equal, exactly, on_simplex, same, summed
from fedlib.claims.draws import Draws
from fedlib.claims.optimum import larger_root, objective, optimal_weights
from fedlib.claims.search import attack, hunt
from fedlib.claims.statement import HOLDS, Basis, Claim, Input, Instance, Proof, Statement


def _draw_problem(draw: Draws) -> dict[str, Any]:
    n = draw.integer(1, 6)
    return {
        "lam": draw.log_uniform(0.01, 100),
        "sizes": np.round(draw.log_uniform(1, 1000, n)),
        "distances": np.append(0, draw.integer(0, 20, n - 1)) / 20,  # coarse, to bring ties
    }


def _draw_with_rival(draw: Draws) -> dict[str, Any]:
    """A rival some way from the library's weights: a slight error shows only to a near rival."""
    problem = _draw_problem(draw)
    best, step = optimal_weights(**problem)[0], draw.log_uniform(1e-3, 1)
    return {**problem, "alpha": best + step * (draw.simplex(len(best)) - best)}


def _value(x: Instance, alpha: Any) -> Any:
    return objective(alpha, x.distances, x.sizes, x.lam)


PRINTED = Statement(
    name="printed",
    text="f(alpha*) <= f(alpha), where alpha*_j is proportional to m_j (zeta - d_j)+",
    inputs={
        "distances": Input("from one client to each client", "N"),
        "sizes": Input("rows of each client", "N"),
        "lam": Input("lambda"),
        "alpha": Input("rival weights, by default sizes / M", "N"),
    },
    derived={
        "alpha": lambda x: x.sizes / x.sizes.sum(),
        "optimum": lambda x: optimal_weights(x.distances, x.sizes, x.lam),
    },
    hypotheses={
        "lam > 0": lambda x: x.lam > 0,
        "sizes > 0": lambda x: (x.sizes > 0).all(),
        "distances >= 0": lambda x: (x.distances >= 0).all(),
        "alpha is on the simplex": lambda x: on_simplex(x.alpha),
    },
    sides=lambda x: (_value(x, x.optimum[0]), _value(x, x.alpha)),
    draw=_draw_with_rival,
    informative=lambda x, rhs: len(x.sizes) > 1,
)

LEVEL = replace(
    PRINTED,
    name="level",
    text="zeta <= f(alpha)",
    sides=lambda x: (x.optimum[1], _value(x, x.alpha)),
)

ATTAINED = replace(
    PRINTED,
    name="attained",
    text="f(alpha*) = zeta",
    sides=lambda x: (_value(x, x.optimum[0]), x.optimum[1]),
    draw=_draw_problem,
    relation="==",
    trials=100,
    climbs=100,
)


def sorted_rule(distances: Any, sizes: Any, lam: Any, need_level_above: bool = True) -> Any:
    """The appendix's weights, by sorting. It asks two things of the number q of active clients.

    The quadratic of the q nearest must have a root, and that root must be at least the distance
    of the last of them. With ``need_level_above=False`` only the first is asked.
    """
    order = np.argsort(distances)
    for count in range(len(order), 0, -1):
        d, m = distances[order[:count]], sizes[order[:count]]
        if lam**2 < m @ (d - m @ d / m.sum()) ** 2:
            continue
        zeta = larger_root(d, m, lam)
        if zeta >= d[-1] or not need_level_above:
            break
    return np.maximum(sizes * (zeta - distances) / (m @ (zeta - d)), 0)


PROOF = Proof()


@PROOF.step("stationarity", Basis.EVERY_N)
def _stationarity() -> bool:
    """the derivative of the Lagrangian"""
    alpha, m, lam, others = sp.symbols("alpha m lambda others", positive=True)
    d, eta, zeta = sp.symbols("d eta zeta")
    s = sp.sqrt(alpha**2 / m + others)  # `others` is the sum over all other clients
    lagrangian = lam * s + alpha * d - eta * alpha - zeta * alpha
    return same(sp.diff(lagrangian, alpha), d - eta - zeta + lam * alpha / (m * s))


@PROOF.step("level-equation", Basis.EVERY_N)
def _level_equation() -> bool:
    """Σ m u² = λ²"""
    m, u, s, lam, total = sp.symbols("m u s lambda total", positive=True)
    alpha = m * s * u / lam
    s_squared = summed(alpha**2 / m, {m * u**2: total})
    return sp.solve(s_squared - s**2, total) == [lam**2]


@PROOF.step("sum-of-squares", Basis.EVERY_N)
def _sum_of_squares() -> bool:
    """λ s − α·u is a sum of squares"""
    alpha, m, u, s, lam, alpha_dot_u = sp.symbols("alpha m u s lambda alpha_dot_u", positive=True)
    totals = {alpha**2 / m: s**2, m * u**2: lam**2, alpha * u: alpha_dot_u}
    squares = summed(m * (lam * alpha / m - s * u) ** 2, totals)
    return same(squares / (2 * lam * s), lam * s - alpha_dot_u)


@PROOF.step("minimum", Basis.EVERY_N)
def _minimum() -> bool:
    """f(α*) = ζ"""
    m, u, zeta, lam, mass = sp.symbols("m u zeta lambda mass", positive=True)
    totals = {m * u: mass, m * u**2: lam**2}
    alpha, d = m * u / mass, zeta - u  # an active client; the others have no weight
    return same(lam * sp.sqrt(summed(alpha**2 / m, totals)) + summed(alpha * d, totals), zeta)


@PROOF.step("quadratic", Basis.EVERY_N)
def _quadratic() -> bool:
    """the root and the discriminant"""
    m, d, zeta, lam, rows, mean, var = sp.symbols("m d zeta lambda rows mean var", positive=True)
    totals = {m: rows, m * d: rows * mean, m * d**2: rows * (var + mean**2)}
    equation = summed(m * (zeta - d) ** 2, totals) - lam**2
    printed = totals[m * d] ** 2 - rows * (totals[m * d**2] - lam**2)  # the appendix's (12)
    root = mean + sp.sqrt(lam**2 / rows - var)
    return same(equation.subs(zeta, root), 0) and same(sp.discriminant(equation, zeta), 4 * printed)


@PROOF.step("sorted-rule", Basis.TESTED)
def _sorted_rule_is_the_library() -> bool:
    """the appendix's rule gives the library's weights"""

    def difference(**problem: Any) -> tuple[float, float]:
        return np.abs(sorted_rule(**problem) - optimal_weights(**problem)[0]).max(), 1e-9

    return hunt(difference, _draw_problem, trials=150, climbs=150).survived


@PROOF.step("discriminant-alone", Basis.REFUTED)
def _discriminant_alone() -> bool:
    """the first condition alone gives (4, 0); both give (1, 0)"""
    problem = exactly([0, 1]), exactly([1, 1]), exactly("5/7")
    one_condition = sorted_rule(*problem, need_level_above=False)
    return equal(one_condition, [4, 0]) and equal(sorted_rule(*problem), [1, 0])


@PROOF.step("attained", Basis.TESTED)
def _library_attains_the_level() -> bool:
    """the library's weights reach ζ"""
    return attack(ATTAINED).survived


@PROOF.step("alone", Basis.TESTED)
def _when_alone() -> bool:
    """the λ up to which a client stays alone"""

    def misjudged(distances: Any, sizes: Any, lam: float) -> tuple[bool, float]:
        limit = np.sqrt(sizes[0]) * distances[1:].min(initial=np.inf)
        own = optimal_weights(distances, sizes, lam)[0][0]
        wrong = below(own, 1) if at_most(lam, limit) else own == 1
        return wrong, 0.5

    return hunt(misjudged, _draw_problem, trials=200, climbs=0).survived


THEOREM_2 = Claim(
    id="theorem-2",
    title="Closed-form weights",
    chapter="theorem-2",
    book_says=HOLDS,
    printed=PRINTED,
    repairs=(LEVEL,),
    steps=PROOF.steps,
)
