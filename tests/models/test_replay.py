"""Training through a CUDA graph, as far as a CPU can show it. `benchmarks/gpu.py` does the rest on a GPU."""

import runpy
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import torch
from planted import planted_scans
from small import comparators, lead, madct
from torch.fx.experimental.proxy_tensor import make_fx

from abideflow import make_model
from abideflow.models.training import replay
from abideflow.models.training.cutting import cutter, resident_cutter
from abideflow.models.training.replay import tensors_in
from abideflow.models.user.network import UserNetwork

SMALL = comparators.SMALL | lead.SMALL | madct.SMALL
PARTS_OF_MADCT4D = {"madct4d_dfc", "madct4d_voxel", "madct4d_fixed"}
CAPTURABLE = [
    name for name in sorted(SMALL.keys() - PARTS_OF_MADCT4D) if getattr(make_model(name), "capturable", 0)
]
SCANS, LABELS = planted_scans(14, volumes=True)
CPU, BENCHMARKS = torch.device("cpu"), Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize("name", CAPTURABLE)
def test_a_recording_of_one_batch_serves_the_next(name):
    """Like a CUDA graph, a trace keeps the kernels and forgets the Python. It refuses to read a value."""
    model, random = (
        make_model(name, **SMALL[name] | {"epochs": 1}, device="cpu").fit(SCANS, LABELS),
        np.random.default_rng(0),
    )
    network, feed = model.fitted_network()[0].train().requires_grad_(False), model.feed(SCANS, CPU)
    network.remembered = torch.arange(12)
    # The two batches differ in TR, site and labels.
    first, second = (
        (feed(np.array(rows), random), torch.tensor(LABELS[rows]).float()) for rows in ([0, 6, 1], [5, 11, 4])
    )
    assert [each.shape for each in tensors_in(first)] == [each.shape for each in tensors_in(second)]
    loss = partial(model.loss, network)
    recorded = make_fx(lambda inputs, labels: loss(inputs, labels))(*first)
    state, results = {key: value.clone() for key, value in network.state_dict().items()}, []
    for function in (loss, recorded):
        network.load_state_dict(state)
        with torch.random.fork_rng([]):
            torch.manual_seed(1)
            results.append(function(*second))
    torch.testing.assert_close(*results)


@pytest.fixture
def recordings(monkeypatch):
    """The CPU records a step by doing it again, on the buffers that a graph would read."""
    works = []
    monkeypatch.setattr(replay, "WITH_GRAPHS", {"cpu", "cuda"})
    monkeypatch.setattr(replay.Replayed, "record", lambda _, work: works.append(work) or work)
    return works


def test_replayed_steps_train_the_same_network(recordings):
    # Batches of 4 and of 3, and one to validate.
    settings = SMALL["madct4d_dfc"] | {"epochs": 5, "batch_size": 4}
    scans, labels = SCANS.subset(np.arange(13)), LABELS[:13]
    plain, replayed = (
        make_model("madct4d_dfc", **settings, cuda_graph=graph).fit(scans, labels) for graph in (False, True)
    )
    assert len(recordings) == 3
    np.testing.assert_array_equal(plain.estimates(SCANS), replayed.estimates(SCANS))


def test_a_users_code_is_replayed_only_if_it_asks(recordings):
    class Mine(type(make_model("bnt"))):
        pass

    class Willing(Mine):
        capturable = True

    Mine(**SMALL["bnt"]).fit(SCANS, LABELS)
    assert not recordings and not UserNetwork().schedule().cuda_graph
    Willing(**SMALL["bnt"]).fit(SCANS, LABELS)
    assert recordings


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_windows_that_are_cut_where_the_series_are_held_equal_those_cut_from_memory(dtype):
    random = np.random.default_rng(0)
    series = [(1e4 + random.normal(size=(length, 6))).astype(dtype) for length in (30, 12, 21)]
    series[1][:, 2] = 7.3
    rows, volumes = np.array([2, 1, 1, 0]), random.integers(-3, 12, (4, 5, 9)).clip(-1)
    found = resident_cutter(series, CPU)(rows, volumes)
    torch.testing.assert_close(found, cutter(series, CPU)(rows, volumes))
    assert not found[1:3, ..., 2].any()


def test_the_gpu_command_prints_its_rows_and_fails_on_a_wrong_replay(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness.best_time", lambda function, _: (1.0, function()))
    command = runpy.run_path(BENCHMARKS / "gpu.py")
    assert command["main"](["--tiny", "bnt", "cnng"]) == 0
    assert capsys.readouterr().out.count("\n| ") == 11
    monkeypatch.setattr(replay, "WITH_GRAPHS", {"cpu", "cuda"})
    monkeypatch.setattr(replay.Replayed, "record", lambda _, work: cache(work))
    with pytest.raises(AssertionError, match="losses differ"):
        command["same_through_a_graph"]("aimafe", SCANS, LABELS, SMALL["aimafe"] | {"batch_size": 4})
