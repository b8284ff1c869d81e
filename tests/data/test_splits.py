import numpy as np
import pytest

from fedlib import folds_within_clients, split_within_clients
from fedlib.data import planted_federation

CLIENT = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3], [1, 2, 7, 40]))


@pytest.mark.parametrize(("share", "held_out"), [(0.5, [0, 1, 3, 20]), (0.05, [0, 1, 1, 2])])
def test_split_covers_the_rows_and_keeps_every_client_in_training(share, held_out):
    train, test = split_within_clients(CLIENT, share)
    assert sorted([*train, *test]) == list(range(50))
    assert np.bincount(CLIENT[test]).tolist() == held_out
    assert set(test) != set(split_within_clients(CLIENT, share, seed=1)[1])


def test_folds_test_each_row_once_and_evenly_within_clients():
    folds = folds_within_clients(CLIENT.astype(str), 5)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(50))
    counts = [np.bincount(CLIENT[test], minlength=4) for _, test in folds]
    assert np.ptp(counts, axis=0).max() == 1


def test_a_part_of_a_federation_has_the_true_groups_of_its_own_clients():
    whole = planted_federation([2, 1, 1], rows=3)
    assert whole.take(whole.client != 2).true_groups.tolist() == [0, 0, 2]


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="test_size"):
        split_within_clients(CLIENT, 1)
    with pytest.raises(ValueError, match="more than the 50 rows"):
        folds_within_clients(CLIENT, 51)
