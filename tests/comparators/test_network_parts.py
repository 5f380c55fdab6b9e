"""What is particular to each neural comparator, against its definition."""

import numpy as np
import pytest
import torch
from planted import planted_scans
from scipy.stats import zscore
from sklearn.feature_selection import f_classif
from small.comparators import SMALL

from abideflow.data.targets import TwoGroups
from abideflow.data.voxels import ScanVoxels
from abideflow.errors import InputError
from abideflow.models.base import Fold
from abideflow.models.comparators.autoencoders import SPARSE_ACTIVITY, sparsity_loss
from abideflow.models.comparators.bnt import ClusterReadout
from abideflow.models.comparators.braingnn import RegionConvolution, top_k_loss
from abideflow.models.comparators.cnn3d import cell_series, fingerprints, random_parcellation
from abideflow.models.comparators.dual_view_gt import poly_loss, risk_variance
from abideflow.models.comparators.fbnetgen import RecurrentGenerator
from abideflow.models.comparators.gbt import LowRankAttention, geometry_loss, orthonormal
from abideflow.models.comparators.generated import excerpts
from abideflow.models.comparators.layers import attention_weights
from abideflow.models.comparators.made import strongest_edges
from abideflow.models.comparators.mcdgln import EdgeConvolution
from abideflow.models.comparators.mvs_gcn import structure_loss
from abideflow.models.comparators.rgtnet import SparseReadout
from abideflow.models.registry import make_model

CPU = torch.device("cpu")


def fitted(name, scans, labels, **changes):
    return make_model(name, **SMALL[name] | {"epochs": 2} | changes, device="cpu").fit(scans, labels)


def test_cluster_centres_are_orthonormal_fixed_and_share_out_every_region():
    readout, nodes = ClusterReadout(12, 5), torch.randn(2, 9, 12)
    torch.testing.assert_close(readout.centres @ readout.centres.T, torch.eye(5))
    torch.testing.assert_close(readout(nodes).sum(1), nodes.sum(1))
    assert not list(readout.parameters())


@pytest.mark.parametrize("rank", [3, 6, 20])
def test_low_rank_attention_is_near_the_truncated_svd(rank):
    queries, keys = torch.randn(2, 8, 1, 20, 4)
    weights = attention_weights(queries, keys)
    approximation = LowRankAttention(20, 1, 4, rank).attend(queries, keys, torch.eye(20))
    assert (torch.linalg.matrix_rank(approximation, rtol=1e-5) <= rank).all()
    least_error = torch.linalg.svdvals(weights)[..., rank:].norm()
    assert (approximation - weights).norm() <= 1.35 * least_error + 1e-4


@pytest.mark.parametrize("rank", [0, 1, 4, 10])
def test_orthonormal_rows_project_as_those_of_a_qr_do_however_few_directions_there_are(rank):
    rows = torch.randn(50, 10, rank) * torch.logspace(0, -3, rank) @ torch.randn(50, rank, 200)
    found, reference = orthonormal(rows), torch.linalg.qr(rows.mT).Q
    torch.testing.assert_close(rows @ found.mT @ found, rows @ reference @ reference.mT, atol=1e-4, rtol=0)
    assert torch.linalg.matrix_norm(found, 2).max() < 1.01


def test_geometry_loss_is_zero_only_for_orthogonal_classes():
    labels, embeddings = torch.tensor([0.0, 0, 1, 1]), torch.tensor([[2.0, 0], [3, 0], [0, 2], [0, 4]])
    assert geometry_loss(embeddings, labels) == pytest.approx(0, abs=1e-6)
    assert geometry_loss(embeddings + 1, labels) > 0.05
    assert geometry_loss(embeddings * torch.nan, labels).isfinite()


def test_region_convolution_gives_each_region_its_own_kernel():
    layer, nodes, regions = RegionConvolution(9, 5, 4, 3), torch.randn(1, 2, 5), torch.tensor([[7, 2]])
    *communities, shared = layer.kernels.weight.view(4, 4, 5)
    own = [
        (
            shared
            + sum(
                share * kernel
                for share, kernel in zip(layer.membership[region].relu(), communities, strict=True)
            )
        )
        @ node
        for region, node in zip(regions[0], nodes[0], strict=True)
    ]
    graph = torch.tensor([[[0, 0.3], [0, 0]]])
    torch.testing.assert_close(layer(nodes, graph, regions)[0], torch.stack([own[0] + own[1], own[1]]).relu())


def test_top_k_loss_falls_as_kept_and_dropped_scores_part():
    scores = torch.tensor([[1.0, -1, -2, 2]])
    assert top_k_loss(10 * scores) < 1e-3 < top_k_loss(scores) < top_k_loss(0 * scores)


def test_generated_graph_is_symmetric_and_from_zero_to_one():
    graph = RecurrentGenerator(2)(torch.randn(3, 6, 21))
    torch.testing.assert_close(graph, graph.mT)
    assert ((graph > 0) & (graph < 1)).all()


def test_a_short_scan_repeats_to_fill_an_excerpt():
    short, *long = excerpts(np.array([5, *[12] * 40]), 10, np.random.default_rng(0))
    assert short.tolist() == [0, 1, 2, 3, 4] * 2
    assert {tuple(each) for each in long} == {tuple(range(start, start + 10)) for start in range(3)}


def test_a_graph_is_generated_from_each_regions_z_scores():
    scans, labels = planted_scans(14)
    model = fitted("rgtnet", scans, labels)
    _, series = model.feed(scans, CPU)(np.array([3]), 0)
    expected = zscore(scans.series(model.atlas)[3][: model.volumes])
    np.testing.assert_allclose(series[0].T, expected, atol=1e-5)


def test_sparse_readout_ignores_the_nodes_that_it_drops():
    readout, nodes = SparseReadout(4), torch.randn(1, 10, 4, requires_grad=True)
    readout(nodes).sum().backward()
    dropped = (nodes[0] @ readout.query).argsort()[:3]
    assert set(np.flatnonzero(~nodes.grad[0].any(1))) == set(dropped.tolist())


def test_structure_loss_is_zero_only_for_an_even_partition():
    even = torch.eye(3).repeat(2, 1)[None]
    assert structure_loss(even) == pytest.approx(0, abs=1e-6)
    assert structure_loss(even[:, :4]) > 0.05
    assert structure_loss(even.softmax(-1)) > 0.05


def test_edge_convolution_sums_the_edges_that_share_an_end():
    layer, windows = EdgeConvolution(5, 3, 2), torch.randn(1, 3, 5, 5)
    weights = layer.weights.view(5, 3, 5, 2)[..., 1]
    expected = sum((windows[0, :, end] * weights[end]).sum() for end in (2, 4)).tanh()
    torch.testing.assert_close(layer(windows)[0, 1, 2, 4], expected)


def test_mcdgln_names_a_scan_shorter_than_its_window():
    with pytest.raises(InputError, match="s000 lasts 165 s"):
        fitted("mcdgln", *planted_scans(12), window_length=200.0)


def test_sparsity_loss_is_least_at_the_target_and_finite_when_saturated():
    assert sparsity_loss(torch.full((4, 3), SPARSE_ACTIVITY)) == pytest.approx(0, abs=1e-6)
    assert 1 < sparsity_loss(torch.ones(4, 3)) < torch.inf


def test_pretraining_lowers_the_reconstruction_error():
    scans, labels = planted_scans(30)
    model = fitted("aimafe", scans, labels, pretraining_epochs=30, sparsity_weight=0.0)
    network, feed, rows = model.build().eval(), model.feed(scans, CPU), np.arange(30)
    layer, edges = network.encoders[0][0], feed(rows, 0)[0][0]
    before = layer.reconstruction_loss(edges, 0).item()
    model.initialise(network, feed, rows, Fold())
    assert layer.reconstruction_loss(edges, 0) < 0.7 * before


def test_aimafe_decides_by_the_majority_of_atlases():
    scans, labels = planted_scans(30, atlases={"a": 8, "b": 9, "c": 10})
    model = fitted("aimafe", scans, labels, learning_rate=1e-6)
    votes = (
        (model.fitted_network()[0].members(*model.feed(scans, CPU)(np.arange(30), 0)) >= 0)
        .sum((1, 2))
        .numpy()
    )
    assert {1, 2} <= set(votes)
    np.testing.assert_array_equal(model.predict(scans), votes >= 2)


def test_made_selects_scikit_learns_best_f_scores():
    scans, labels = planted_scans(30)
    edges = scans.connectivity("fine")
    assert set(strongest_edges(edges, labels, 0.25, TwoGroups())) == set(
        np.argsort(-f_classif(edges, labels)[0])[:30]
    )


def test_made_selects_edges_without_the_validation_scans():
    scans, labels = planted_scans(30)
    validation = np.arange(30) < 10
    model = make_model("made", **SMALL["made"] | {"epochs": 1}).fit(
        scans, labels, Fold(validation=validation)
    )
    expected = strongest_edges(scans.connectivity("fine")[10:], labels[10:], model.selected, TwoGroups())
    np.testing.assert_array_equal(model.selected_["fine"], expected)
    assert sum(model.details()["votes"].values()) == pytest.approx(1)


def test_made_reads_age_and_sex_only_if_it_was_trained_with_them():
    scans, labels = planted_scans(20)
    anonymous = scans.subset(np.arange(20))
    anonymous.table = anonymous.table.assign(age=np.nan, sex="")
    informed, uninformed = fitted("made", scans, labels), fitted("made", anonymous, labels)
    assert np.abs(informed.predict_proba(scans) - informed.predict_proba(anonymous)).max() > 1e-4
    np.testing.assert_array_equal(uninformed.predict_proba(scans), uninformed.predict_proba(anonymous))


def test_poly_loss_and_risk_variance_follow_their_definitions():
    expected = torch.tensor([-np.log(0.8) + 0.2, -np.log(0.2) + 0.8], dtype=torch.float32)
    torch.testing.assert_close(poly_loss(-torch.tensor([0.8, 0.2]).log()), expected)
    assert risk_variance(torch.tensor([0.0, 2, 2, 4]), torch.tensor([5, 5, 1, 1])) == pytest.approx(1)


def test_dual_view_links_a_scan_to_training_scans_and_never_remembers_it():
    scans, labels = planted_scans(30)
    model = fitted("dual_view_gt", scans.subset(np.arange(20)), labels[:20])
    network, inputs = model.fitted_network()[0], model.feed(scans, CPU)(np.arange(20, 30), 0)
    logits = network(*inputs)
    np.testing.assert_array_equal(network.memory, model.weights_["memory"])
    network.memory.neg_()
    assert not torch.allclose(network(*inputs), logits)


def test_random_parcels_are_of_like_size_and_differ_by_draw():
    points, random = np.indices((12, 12, 12)).reshape(3, -1).T, np.random.default_rng(0)
    first, second = (random_parcellation(points, 20, random) for _ in range(2))
    sizes = np.bincount(first, minlength=20)
    assert sizes.min() > sizes.mean() / 4
    assert (first != second).mean() > 0.5


def test_cell_series_equal_sum_pooling_on_an_odd_grid():
    volumes = (torch.randn(4, 5, 6, 3) * (torch.rand(5, 6, 3) < 0.7)).half()
    brain = np.flatnonzero(volumes[0])
    scan = ScanVoxels(volumes.flatten(1).numpy()[:, brain], brain, (5, 6, 3))
    expected = torch.nn.functional.avg_pool3d(volumes.float(), 2, ceil_mode=True, divisor_override=1)
    torch.testing.assert_close(cell_series(scan, np.arange(2, 18), CPU), expected.flatten(1)[:, 2:])


def test_fingerprints_are_correlations_with_parcel_means():
    cells, parcels = torch.randn(30, 7) + 5, torch.tensor([[0, 0, 1, 1, 1, 2, 2]])
    cells[:, 6] = 5.1
    maps = fingerprints(cells, parcels, 3)
    assert maps[0, 1, 0] == pytest.approx(np.corrcoef(cells[:, 2:5].mean(1), cells[:, 0])[0, 1], abs=1e-5)
    assert not maps[..., 6].any()
