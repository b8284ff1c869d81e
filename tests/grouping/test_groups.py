import pandas as pd

from fedlib.grouping import personal_groups, pooled_groups


def test_sizes_and_weights_need_not_be_arrays():
    assert pooled_groups(pd.Series(list("aaab")).value_counts()).alpha.tolist() == [[0.75, 0.25]]
    assert personal_groups([[1, 0], [0.5, 0.5]]).alpha.shape == (2, 2)
