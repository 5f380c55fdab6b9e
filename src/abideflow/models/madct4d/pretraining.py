"""Self-supervised pretraining of the backbone by masked reconstruction."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from abideflow.config.models.madct4d import BackboneSettings
from abideflow.models.inputs.scans import Scans
from abideflow.models.madct4d.backbone import Backbone
from abideflow.models.madct4d.patches import brain_patches, patch_layout
from abideflow.models.training.clips import Clips, choose_starts, common_grid
from abideflow.models.training.device import precision
from abideflow.models.training.loop import Progress, Schedule, seeded, train

WEIGHT_DECAY = 0.01


@dataclass(frozen=True)
class Course:
    epochs: int
    batch_size: int
    learning_rate: float
    mask_ratio: float
    seed: int


class Reconstruction(nn.Module):
    """Predicts hidden patches from every stage's token at their place, so that all stages learn."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        width, voxels = backbone.embed.out_features, backbone.embed.in_features
        self.backbone = backbone
        self.hidden_token = nn.Parameter(torch.zeros(width))
        self.reads = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width << level), nn.Linear(width << level, 2 * width))
            for level in range(len(backbone.stages))
        )
        self.draw = nn.Sequential(nn.GELU(), nn.Linear(2 * width, voxels))

    def forward(self, clips: Tensor, hidden: Tensor) -> Tensor:
        """`hidden` is (clips, patches). A patch is hidden in every frame, or the next frame would give it away."""
        tokens = torch.where(hidden.T[:, None, :, None], self.hidden_token, self.backbone.tokenise(clips))
        *finer, features = (
            read(level) for read, level in zip(self.reads, self.backbone.levels(tokens), strict=True)
        )
        for merge, level in reversed(list(zip(self.backbone.merges, finer, strict=True))):
            features = level + features.index_select(0, merge.get_buffer("places") // 8)
        return self.draw(features.permute(2, 1, 0, 3))

    def loss(self, clips: Tensor, mask_ratio: float) -> Tensor:
        """The mean squared error over the brain voxels of hidden patches."""
        hidden = torch.rand(len(clips), clips.shape[2], device=clips.device) < mask_ratio
        scored = hidden[:, None, :, None] & (clips != 0)
        return ((self(clips, hidden).float() - clips).square() * scored).sum() / scored.sum().clamp(min=1)


def pretrain(
    scans: Scans,
    settings: BackboneSettings,
    course: Course,
    device: torch.device,
    checkpoint: Path | None = None,
) -> tuple[Backbone, Progress]:
    grid = common_grid(scans)
    patches = brain_patches(scans.voxels, settings.cube, settings.voxel_patch)
    layout = patch_layout(grid, settings.cube, settings.voxel_patch, patches)
    clips = Clips(scans, settings.clip_frames, settings.frame_interval, layout, device)
    with seeded(course.seed, device):
        network = Reconstruction(Backbone(settings, patches)).to(device)

    def load(rows: np.ndarray, random: np.random.Generator) -> tuple[Tensor]:
        return (clips.read(rows, choose_starts(clips.last_start[rows], random, 1)),)

    def loss(batch: Tensor) -> Tensor:
        with precision(device, mixed=True):
            return network.loss(batch, course.mask_ratio)

    steps = (course.epochs, course.batch_size, course.learning_rate, WEIGHT_DECAY)
    schedule = Schedule(*steps, seed=course.seed, from_disk=True, cuda_graph=True)
    progress = train(network, np.arange(len(scans)), load, loss, schedule, checkpoint=checkpoint)
    return network.backbone, progress
