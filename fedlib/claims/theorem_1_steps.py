"""The steps of Theorem 1's proof, each checked apart from the others."""

from functools import reduce
from itertools import product
from math import comb
from typing import Any

import numpy as np
import sympy as sp
from scipy.stats import binom

from fedlib.bounds import sampling_error
from fedlib.claims.arithmetic import log, same, sqrt, summed
from fedlib.claims.draws import Draws
from fedlib.claims.search import hunt
from fedlib.claims.statement import Basis, Proof
from fedlib.claims.thresholds import Thresholds
from fedlib.distances import exact_ipm


def sharper_lambda(total_rows: Any, dimension: Any, delta: Any) -> Any:
    """The price of sampling error in our bound, for a loss of range 1."""
    return (sqrt(2 * dimension * log(total_rows + 1)) + sqrt(-2 * log(delta))) / 2


def hoeffding_sides(alpha: Any, sizes: Any, risks: Any, eps: Any) -> tuple[Any, Any]:
    """For one hypothesis with 0-1 loss: the chance of a deviation of `eps`, and its bound.

    The chance is summed over every possible count of errors, not sampled.
    """
    errors = [np.arange(m + 1) for m in sizes]
    clients = list(zip(errors, alpha, sizes, risks, strict=True))
    deviation = reduce(np.add.outer, [a * (k / m - risk) for k, a, m, risk in clients]).ravel()
    chance = reduce(np.outer, [binom.pmf(k, m, risk) for k, _, m, risk in clients]).ravel()
    tail = np.less_equal.outer(eps, np.abs(deviation)) @ chance
    return tail, 2 * np.exp(-2 * eps**2 / sampling_error(alpha, sizes) ** 2)


def ghost_sides(
    alpha: Any, sizes: Any, problem: Thresholds, eps: Any, runs: int = 200
) -> tuple[Any, Any]:
    """Both sides of symmetrisation, as shares of seeded runs.

    Left: some hypothesis is `eps` from its mean. Right: twice the chance that some hypothesis
    is ``eps / 2`` from its value on a ghost sample.
    """
    rng = np.random.default_rng(0)
    real, ghost = (alpha @ problem.empirical_risks(sizes, runs, rng) for _ in range(2))
    from_mean = np.abs(real - alpha @ problem.risks).max(axis=1)
    from_ghost = np.abs(real - ghost).max(axis=1)
    return (
        np.less_equal.outer(eps, from_mean).mean(axis=-1),
        2 * np.less_equal.outer(eps / 2, from_ghost).mean(axis=-1),
    )


def draw_hoeffding(draw: Draws) -> dict[str, Any]:
    """Two small clients, and a deviation at which the bound is below 1."""
    alpha, sizes = draw.simplex(2), draw.integer(1, 12, 2)
    eps = draw.uniform(0.6, 2) * sampling_error(alpha, sizes)
    return {"alpha": alpha, "sizes": sizes, "risks": draw.uniform(0, 1, 2), "eps": eps}


def draw_ghost(draw: Draws) -> dict[str, Any]:
    """Two clients, and a deviation large enough for Chebyshev's step."""
    alpha, sizes = draw.simplex(2), draw.integer(2, 200, 2)
    points = draw.integer(1, 3)  # with many hypotheses the right side exceeds 1 and tests nothing
    problem = Thresholds(draw.integer(0, points, 2), points, noise=draw.uniform(0, 0.5))
    eps = draw.uniform(np.sqrt(2), 2) * sampling_error(alpha, sizes)
    return {"alpha": alpha, "sizes": sizes, "problem": problem, "eps": eps}


def _signs(rows: int) -> Any:
    return np.array(list(product([-1, 1], repeat=rows)))


def random_signs_sides(weights: Any, chances: Any, losses: Any) -> tuple[float, float]:
    """The mean of the largest deviation, and its bound by random signs, both by enumeration.

    Row r shows outcome 1 with chance ``chances[r]``, and 0 otherwise. ``losses[y, h]`` is the
    loss of hypothesis h at outcome y, between 0 and 1.
    """
    signs = _signs(len(weights))
    samples = (signs + 1) // 2
    chance = np.where(samples, chances, 1 - chances).prod(axis=1)
    empirical = weights @ losses[samples]
    deviation = (chance @ empirical - empirical).max(axis=1)
    signed = (signs * weights @ (losses[samples] - 0.5)).max(axis=2).mean(axis=1)
    return chance @ deviation, 2 * chance @ signed


def draw_random_signs(draw: Draws) -> dict[str, Any]:
    """Four rows, each from a distribution of its own, and three hypotheses."""
    weights, chances = draw.simplex(4), draw.uniform(size=4)
    return {"weights": weights, "chances": chances, "losses": draw.uniform(size=(2, 3))}


PROOF = Proof()


@PROOF.step("bias", Basis.TESTED)
def _bias() -> bool:
    """the mixture's risk is within α·d of the client's"""

    def sides(alpha: Any, risks: Any) -> tuple[float, float]:
        return np.abs(risks[0] - alpha @ risks).max(), alpha @ exact_ipm(risks)[0]

    def draw_risks(draw: Draws) -> dict[str, Any]:
        return {"alpha": draw.simplex(4), "risks": draw.uniform(size=(4, 3))}

    return hunt(sides, draw_risks, trials=100, climbs=100).survived


@PROOF.step("row-weights", Basis.EVERY_N)
def _row_weights() -> bool:
    """Hoeffding's exponent is 2ε² / (μ s)²"""
    alpha, m, mu, s, rows, eps = sp.symbols("alpha m mu s M epsilon", positive=True)
    # The appendix scales each of a client's m rows by M alpha / m, and divides the sum by M.
    squared_ranges = summed(m * (rows * alpha / m * mu) ** 2, {alpha**2 / m: s**2})
    return same(2 * rows**2 * eps**2 / squared_ranges, 2 * eps**2 / (mu * s) ** 2)


@PROOF.step("hoeffding", Basis.CITED)
def _hoeffding() -> bool:
    """Hoeffding's inequality (also tested)"""
    return hunt(hoeffding_sides, draw_hoeffding, trials=100, climbs=100).survived


@PROOF.step("symmetrisation", Basis.TESTED)
def _symmetrisation() -> bool:
    """a ghost sample stands in for the mean"""
    found = hunt(ghost_sides, draw_ghost, trials=50, climbs=50)
    return found.survived and any(lhs > 0 and rhs < 1 for lhs, rhs in found.history)


@PROOF.step("swaps", Basis.TESTED)
def _swaps() -> bool:
    """Hoeffding's bound over all swaps of one pattern"""
    signs = _signs(8)

    def sides(weights: Any, differences: Any, ratio: float) -> tuple[float, float]:
        eps = ratio * np.linalg.norm(weights)
        chance = np.mean(np.abs(signs @ (weights * differences)) >= eps / 2)  # all 256 swaps
        return chance, 2 * np.exp(-(ratio**2) / 8)

    def draw_rows(draw: Draws) -> dict[str, Any]:
        weights, differences = draw.simplex(8), draw.uniform(-1, 1, 8)
        return {"weights": weights, "differences": differences, "ratio": draw.uniform(2.4, 5)}

    return hunt(sides, draw_rows, trials=100, climbs=100).survived


@PROOF.step("constants", Basis.EVERY_N)
def _constants() -> bool:
    """these give the printed 4 and 1/8"""
    eps, mu, s, patterns = sp.symbols("epsilon mu s Pi", positive=True)
    one_pattern = 2 * sp.exp(-2 * (eps / 2) ** 2 / (2 * mu * s) ** 2)  # ranges are doubled
    chebyshev = (mu * s) ** 2 / 4 / (eps / 2) ** 2
    printed = 4 * patterns * sp.exp(-(eps**2) / (8 * (mu * s) ** 2))
    return same(2 * patterns * one_pattern, printed) and same(
        chebyshev.subs(eps, sp.sqrt(2) * mu * s), sp.Rational(1, 2)
    )


@PROOF.step("sauer", Basis.CITED)
def _sauer() -> bool:
    """Sauer's lemma (the bounds on its sum are tested)"""

    def most_patterns(n: int, dimension: int) -> int:
        return sum(comb(n, k) for k in range(dimension + 1))

    return all(
        most_patterns(n, d) <= min(2 * n**d, (n + 1) ** d)
        and (most_patterns(n, d) > n**d) == (d == 1)
        for n, d in product(range(2, 60), range(12))
    )


@PROOF.step("epsilon", Basis.EVERY_N)
def _solve_for_epsilon() -> bool:
    """at ε = λ s the chance is δ"""
    mu, s, rows, dimension, delta = sp.symbols("mu s M D delta", positive=True)
    eps = mu * s * sp.sqrt(8 * (dimension * sp.log(2 * rows) + sp.log(8 / delta)))
    return same(8 * (2 * rows) ** dimension * sp.exp(-(eps**2) / (8 * (mu * s) ** 2)), delta)


@PROOF.step("erm", Basis.TESTED)
def _three_terms() -> bool:
    """ERM loses at most twice the largest error"""

    def sides(true: Any, empirical: Any) -> tuple[float, float]:
        return true[empirical.argmin()] - true.min(), 2 * np.abs(true - empirical).max()

    def draw_risks(draw: Draws) -> dict[str, Any]:
        return {"true": draw.uniform(size=4), "empirical": draw.uniform(size=4)}

    return hunt(sides, draw_risks, trials=100, climbs=100).survived


@PROOF.step("signs", Basis.TESTED)
def _random_signs() -> bool:
    """random signs bound the mean of Φ"""
    return hunt(random_signs_sides, draw_random_signs, trials=100, climbs=100).survived


@PROOF.step("massart", Basis.CITED)
def _massart() -> bool:
    """Massart's lemma (also tested)"""
    signs = _signs(6)

    def sides(weights: Any, losses: Any) -> tuple[float, float]:
        mean_of_max = (signs * weights @ (losses - 0.5)).max(axis=1).mean()  # all 64 signs
        return mean_of_max, np.linalg.norm(weights) / 2 * np.sqrt(2 * np.log(losses.shape[1]))

    def draw_class(draw: Draws) -> dict[str, Any]:
        return {"weights": draw.simplex(6), "losses": draw.integer(0, 1, (6, 4))}

    return hunt(sides, draw_class, trials=100, climbs=100).survived


@PROOF.step("one-row", Basis.TESTED)
def _one_row_changed() -> bool:
    """one row moves Φ by at most 2 μ w"""

    def sides(deviations: Any, weight: float, old: Any, new: Any) -> tuple[float, float]:
        moved = deviations + weight * (old - new)  # hypothesis 0 is the best one
        return abs(moved.max() - moved[0] - deviations.max() + deviations[0]), 2 * weight

    def draw_change(draw: Draws) -> dict[str, Any]:
        deviations, (old, new) = draw.uniform(-1, 1, 3), draw.uniform(size=(2, 3))
        return {"deviations": deviations, "weight": draw.uniform(), "old": old, "new": new}

    return hunt(sides, draw_change, trials=100, climbs=100).survived


PROOF.cite("mcdiarmid", "McDiarmid's inequality")


@PROOF.step("margin", Basis.EVERY_N)
def _mcdiarmid_constant() -> bool:
    """its exponent is log(1/δ) at our margin"""
    w, mu, s, log_inverse_delta = sp.symbols("w mu s L", positive=True)
    margin = mu * s * sp.sqrt(2 * log_inverse_delta)
    return same(2 * margin**2 / summed((2 * mu * w) ** 2, {w**2: s**2}), log_inverse_delta)


@PROOF.step("implies-printed", Basis.EVERY_N)
def _sharper_implies_printed() -> bool:
    """(a + b)² ≤ 2 (a² + b²), with the constants of λ′ and λ"""
    # With a² = D log(M + 1) and b² = log(1 / delta), the printed root is at least sqrt(a² + b²).
    a, b = sp.symbols("a b", positive=True)
    ours, printed = sp.sqrt(2) * (a + b), 2 * sp.sqrt(8 * (a**2 + b**2))
    return same(printed**2 / 8 - ours**2, 2 * (a - b) ** 2)
