"""Training on a CUDA device, against the CPU. Without such a device, all of this is skipped."""

import copy

import numpy as np
import pytest
import torch
from learning.small_networks import MODELS, Branching, Recurrent, RowByRow, chain, clients
from torch import nn
from torch.testing import assert_close

from fedlib import network_features, train_networks

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

ALPHA = np.random.default_rng(0).dirichlet(np.ones(5), 3)
SHORT = {"rounds": 2, "local_steps": 2, "batch_size": 8}
EVERY_MODEL = MODELS | {"branching": chain(Branching()), "recurrent": chain(Recurrent())}
SIZES = (1, 5, 9, 12, 30)


def assert_same(first, second, **tolerance):
    states = ([net.state_dict() for net in nets] for nets in (first, second))
    assert_close(*states, check_device=False, **tolerance)


@pytest.mark.filterwarnings("error:RNN module weights")
@pytest.mark.parametrize("at_once", [1, 16])
@pytest.mark.parametrize("name", EVERY_MODEL)
def test_the_gpu_gives_the_models_of_the_cpu(name, at_once):
    run = (EVERY_MODEL[name], clients(*SIZES), ALPHA)
    nets = train_networks(*run, device="cuda", clients_at_once=at_once, **SHORT)
    assert all(value.is_cuda for net in nets for value in net.state_dict().values())
    assert_same(nets, train_networks(*run, clients_at_once=1, **SHORT))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "wrap", [lambda X, y: (X.cuda(), y.cuda()), lambda X, y: (X.cuda(), y), RowByRow]
)
def test_rows_may_lie_on_either_device(wrap, device):
    data, make = clients(*SIZES), MODELS["perceptron"]
    mixed = [wrap(*pair) if j % 2 else pair for j, pair in enumerate(data)]
    nets = train_networks(make, mixed, ALPHA, device=device, **SHORT)
    assert_same(nets, train_networks(make, data, ALPHA, **SHORT))


def test_dropout_resumes_exactly_and_the_callers_random_state_is_untouched(tmp_path):
    run = (chain(nn.BatchNorm1d(6), nn.Dropout()), clients(*SIZES), ALPHA)
    before = torch.get_rng_state(), torch.cuda.get_rng_state()
    whole = train_networks(*run, rounds=4, device="cuda")
    for rounds in (2, 4):
        resumed = train_networks(*run, rounds=rounds, device="cuda", checkpoint=tmp_path / "a")
    assert_same(resumed, whole, rtol=0, atol=0)
    assert_close((torch.get_rng_state(), torch.cuda.get_rng_state()), before)


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_checkpoint_moves_between_devices(devices, tmp_path):
    run = (MODELS["batch norm"], clients(*SIZES), ALPHA)
    for rounds, device in zip((2, 4), devices, strict=True):
        resumed = train_networks(*run, rounds=rounds, device=device, checkpoint=tmp_path / "a")
    assert_same(resumed, train_networks(*run, rounds=4))


@pytest.mark.parametrize("at_once", [1, 16])
def test_nan_names_the_round_and_the_client(at_once):
    data = clients(*SIZES)
    data[1][0][3, 0] = np.nan
    with pytest.raises(ValueError, match=r"round 1, client 1: .*NaN"):
        train_networks(MODELS["perceptron"], data, ALPHA, device="cuda", clients_at_once=at_once)


def test_a_device_that_is_not_there_is_named():
    absent = f"cuda:{torch.cuda.device_count()}"
    with pytest.raises(ValueError, match=f"'{absent}' is not available"):
        train_networks(MODELS["perceptron"], clients(*SIZES), ALPHA, device=absent)


def test_features_come_back_to_the_cpu():
    data, body = clients(5, 2), copy.deepcopy(MODELS["batch norm"]()[:-1])
    expected = network_features(body, data)
    for found, wanted in zip(network_features(body.cuda(), data), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)
