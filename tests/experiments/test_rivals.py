import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from fedlib.data import Federation, planted_federation
from fedlib.experiments.rivals import (
    fedcollab_groups,
    ifca_groups,
    linear_discriminator_distances,
    training_errors,
)
from fedlib.experiments.study import Study
from fedlib.experiments.table_models import boosting, mixed_effects


@pytest.fixture(scope="module")
def study():
    return Study(*planted_federation([4, 3, 2], rows=300, shift=2, noise=0.3).split())


@pytest.mark.parametrize("rival", [ifca_groups, fedcollab_groups])
def test_rivals_recover_clear_groups(study, rival):
    assert adjusted_rand_score(study.true_groups, rival(study).labels) == 1


def test_training_errors_are_those_of_the_rows(study):
    coefs = np.random.default_rng(0).normal(size=(2, 6, 1))
    direct = [[np.square(r.Y - r.Z @ coef).sum() for coef in coefs] for r in study.client_rows]
    assert training_errors(study.moments[0], coefs) == pytest.approx(np.array(direct))


def test_the_discriminator_does_not_tell_alike_clients_apart_by_their_noise():
    alike = Study(*planted_federation([12], rows=(40, 200), n_features=60).split())
    assert linear_discriminator_distances(alike).mean() < 0.1


def test_table_models_learn_each_clients_level():
    rng = np.random.default_rng(0)
    client, X = np.repeat(np.arange(10), 100), rng.normal(size=(1000, 1))
    y = X[:, 0] + rng.normal(0, 3, 10)[client] + rng.normal(0, 0.5, 1000)
    train, test = Federation(X, y, client, "regression").split()
    assert np.square(mixed_effects(train, test) - test.y).mean() < 0.3
    assert np.square(boosting(train, test, seed=0) - test.y).mean() < 0.5
