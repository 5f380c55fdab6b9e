"""The 4D backbone's training step, and MADCT-4D's training on clips from disk.

It takes a GPU where there is one, at batch 16.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from explicit_backbone import explicit_forward, whole_cube
from harness import Comparison

from abideflow import MADCT4D, Scans
from abideflow.config.models.madct4d import BackboneSettings
from abideflow.data.voxels import ScanVoxels
from abideflow.models.base import Fold
from abideflow.models.madct4d.backbone import Backbone
from abideflow.models.madct4d.patches import brain_patches, patch_layout
from abideflow.models.training.clips import Clips
from abideflow.models.training.device import choose_device, precision
from abideflow.models.training.loop import seeded, train

DEVICE = choose_device("auto")
GPU = DEVICE.type == "cuda"
ATLASES = {"aal": 116, "schaefer100": 100, "dosenbach160": 160}
VOLUMES = 60


def random_scan(grid):
    """Noise in an ellipsoid that fills as much of the grid as a brain does, 27%."""
    offsets = np.indices(grid).reshape(3, -1).T / (np.array(grid) - 1) - 0.5
    brain = np.flatnonzero(np.linalg.norm(offsets, axis=1) < 0.407)
    values = np.random.default_rng(0).standard_normal((VOLUMES, len(brain)), np.float32)
    return ScanVoxels(values.astype(np.float16), brain, grid)


def training_step(network, forward):
    """Returns the loss, the first layer's gradient and memory in MB: a GPU's peak, else what backward keeps."""
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.0, fused=True)
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    def step():
        kept.clear()
        optimiser.zero_grad()
        if GPU:
            torch.cuda.reset_peak_memory_stats()
        with precision(DEVICE, GPU), torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            loss = (forward()[:, 0].float() - 3).square().mean()
        loss.backward()
        optimiser.step()
        memory = torch.cuda.max_memory_allocated() if GPU else sum(kept.values())
        return loss.item(), network.embed.weight.grad.cpu().flatten(), memory / 1e6

    return step


def steps_agree(ours, peer):
    tolerance = 0.1 if GPU else 1e-3
    difference = float((ours[1] - peer[1]).norm() / peer[1].norm())
    assert abs(ours[0] / peer[0] - 1) < tolerance and difference < tolerance
    kind = "peak memory" if GPU else "activations"
    return f"gradients within {difference:.0e}; {kind} {ours[2]:,.0f} MB against {peer[2]:,.0f} MB"


def step_comparison(grid, settings, batch):
    scans = Scans({}, pd.DataFrame({"tr": [2.0]}), [random_scan(grid)])
    patches = brain_patches(scans.voxels, settings.cube, settings.voxel_patch)
    layout = patch_layout(grid, settings.cube, settings.voxel_patch, patches)
    reader = Clips(scans, settings.clip_frames, settings.frame_interval, layout, DEVICE)
    clips = reader.read(np.zeros(batch, int), np.arange(batch))
    with seeded(0, DEVICE):
        network = Backbone(settings, patches).to(DEVICE)

    def explicit():
        cube, brain = whole_cube(clips, network.stages[0].patches, settings.cube // settings.voxel_patch)
        return explicit_forward(network, cube, brain, settings.attention_window)

    ours, peer = training_step(network, lambda: network(clips)), training_step(network, explicit)
    if GPU:
        ours(), peer()  # The first call loads the kernels.
    size = f"{batch} x {settings.cube}³ x {settings.clip_frames}, {DEVICE.type}"
    return Comparison("4D backbone step", size, "explicit scores and masks", ours, peer, steps_agree, 3)


def disk_comparison(folder, batch, steps, grid=(61, 73, 61), epochs=1, **sizes):
    """The whole model at the paper's size, beside the same steps on one batch that stays on the device.

    The first epoch reads the disk. Later ones find much of what they read in the page cache.
    """
    count, scan, path = batch * steps, random_scan(grid), folder / "voxels.npy"
    np.save(path, np.broadcast_to(scan.values, (count, *scan.values.shape)))
    random, rows = np.random.default_rng(0), np.arange(count)
    series = {atlas: random.standard_normal((count, VOLUMES, n), np.float32) for atlas, n in ATLASES.items()}

    def on_disk():
        with path.open("rb") as file:
            if hasattr(os, "posix_fadvise"):  # Out of the page cache, so that the disk is really read.
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        voxels = [ScanVoxels(values, scan.indices, scan.grid) for values in np.load(path, mmap_mode="r")]
        return Scans(series, pd.DataFrame({"tr": np.full(count, 2.0)}), voxels)

    model = MADCT4D(epochs=epochs, patience=epochs, batch_size=batch, training_windows=None, **sizes)
    model.atlases_, model.classes_ = list(ATLASES), np.arange(2)
    model.prepare(on_disk(), rows % 2, Fold())
    network, resident = model.build().to(DEVICE), model.feed(on_disk(), DEVICE)(rows[:batch], random)
    labels = (torch.arange(batch, device=DEVICE) % 2).float()

    def loss(*inputs):
        with precision(DEVICE, True):
            return model.loss(network, inputs, labels)

    def epoch(load):
        return train(network, rows, load, loss, model.schedule())

    def from_disk():
        return epoch(model.feed(on_disk(), DEVICE))

    def trained(ours, peer):
        assert not ours.diverged and not peer.diverged
        return "losses finite"

    def from_device():
        return epoch(lambda *_: resident)

    if GPU:
        from_device()
    size = f"{epochs} x {steps} steps of {batch} x {model.cube}³ x {model.clip_frames}, {DEVICE.type}"
    return Comparison("Clips from disk", size, "clips on the device", from_disk, from_device, trained, 0.9)


def comparisons() -> Iterator[Comparison]:
    batch = 16 if GPU else 1
    yield step_comparison((31, 37, 31), BackboneSettings(cube=48, clip_frames=8), batch)
    yield step_comparison((61, 73, 61), BackboneSettings(), batch)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        yield disk_comparison(Path(folder), *((16, 32) if GPU else (2, 2)))
