import itertools
import math

import numpy as np
import pytest

from fedlib.distances import exact_ipm, label_distances, label_floor, moment_distances


def test_ipm_over_all_events_is_total_variation():
    shares = np.random.default_rng(0).dirichlet(np.ones(4), size=5)
    events = np.array(list(itertools.product([0, 1], repeat=4)))
    np.testing.assert_allclose(exact_ipm(shares @ events.T), label_distances(shares))


def test_section_e_bound_has_its_value_and_covers_total_variation():
    assert label_distances([[3, 1], [1, 3]], "bound")[0, 1] == pytest.approx(math.log(3) ** 0.5 / 2)
    assert label_distances([[3, 0], [1, 3]], "bound")[0, 1] == 1
    counts = np.random.default_rng(0).integers(0, 9, (30, 3)) + np.array([1, 0, 0])
    assert (label_distances(counts, "bound") >= label_distances(counts) - 1e-12).all()


def distances_of(gradients, **options):
    means = np.array([g.mean(axis=0) for g in gradients])
    energy = np.array([np.square(g).sum(axis=1).mean() for g in gradients])
    return moment_distances(means, energy, np.array([len(g) for g in gradients]), **options)


def test_moment_distance_is_the_u_statistic_over_pairs_of_rows():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 1, (6, 3)), rng.normal(-1, 1, (4, 3))
    within = [np.mean([u @ v for u, v in itertools.permutations(g, 2)]) for g in (a, b)]
    squared = (sum(within) - 2 * (a @ b.T).mean()) / np.square(np.vstack([a, b])).sum(1).mean()
    assert distances_of([a, b])[0, 1] == pytest.approx(squared**0.5)


def test_debiasing_brings_small_like_clients_together():
    gradients = list(np.random.default_rng(0).normal(size=(30, 4, 40)))
    assert distances_of(gradients).mean() < distances_of(gradients, debias=False).mean() / 3


def test_client_of_one_row_lies_nearest_its_own_kind():
    rng = np.random.default_rng(0)
    apart = distances_of(
        [rng.normal(2, 1, (rows, 8)) * side for rows, side in ((1, 1), (50, 1), (50, -1))]
    )
    assert apart[0, 1] < apart[0, 2] / 2


def test_label_floor_parts_disjoint_classes_and_rarely_like_clients():
    assert label_floor(np.array([[7.0, 7, 0, 0], [0, 0, 900, 900], [900, 900, 0, 0]]))[0, 1] > 1
    alike = np.random.default_rng(0).multinomial(20, [0.5, 0.3, 0.1, 0.1], size=100)
    assert (label_floor(alike.astype(float)) > 0).mean() < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: label_distances([[1, 1], [0, 0]]), "client 1 has no rows"),
        (lambda: label_distances([[1, -1]]), "negative"),
        (lambda: label_distances([[1]], "js"), "method must be one of"),
        (lambda: exact_ipm([[0, np.nan]]), "NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_rows_of_the_wrong_length_or_an_empty_client_are_named():
    with pytest.raises(ValueError, match="mean_energy has length 1, for 2 clients"):
        moment_distances([[1], [2]], [4], [5, 5])
    with pytest.raises(ValueError, match="client 1 has no rows"):
        label_floor([[3, 1], [0, 0]])
