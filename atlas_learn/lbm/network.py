"""A diffusion transformer over chunks of actions, conditioned on images, state and a prompt.

Flow time runs from noise at 0 to the chunk at 1. The network estimates the clean chunk, from which
the flow's velocity follows: a narrow network could not carry the noise through to its output.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from atlas_policy.lbm.contract import HORIZON, MAX_PREFIX

FLOW_STEPS = 10
HEAD_WIDTH, FREQUENCIES = 32, 8
TEXT_NOISE = 0.02  # on each entry of an embedding, so that rewordings near it mean the same


@dataclass(frozen=True)
class Size:
    width: int
    depth: int
    steps_per_token: int
    pixels: int  # along each side of an image
    channels: int
    convolutions: int
    keypoints: int
    learning_rate: float


SIZES = {
    "tiny": Size(128, 3, 6, 128, 48, 1, 16, 2e-3),
    "small": Size(192, 4, 3, 128, 64, 3, 32, 1e-3),
    "base": Size(512, 10, 2, 224, 192, 8, 64, 3e-4),
    "450m": Size(1024, 22, 1, 224, 512, 12, 128, 1e-4),
}


class Eye(nn.Module):
    """Where in an image the features are that the prompt makes matter, and how strong they are."""

    places: Tensor

    def __init__(self, size: Size) -> None:
        super().__init__()
        wide, narrow = size.channels, size.channels // 2
        self.stem = nn.Sequential(
            *(nn.Conv2d(3, narrow, 4, 4), nn.ReLU()),
            *(nn.Conv2d(narrow, wide, 3, 2, 1), nn.GroupNorm(4, wide), nn.ReLU()),
        )
        self.film = nn.Linear(size.width, wide)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv2d(wide, wide, 3, 1, 1), nn.GroupNorm(4, wide), nn.ReLU())
            for _ in range(size.convolutions)
        )
        self.heat = nn.Conv2d(wide, size.keypoints, 1)
        ruler = torch.linspace(-2, 2, size.pixels // 8)
        self.register_buffer("places", torch.cartesian_prod(ruler, ruler))
        self.width = 2 * size.keypoints + wide

    def forward(self, images: Tensor, meaning: Tensor) -> Tensor:
        maps = self.stem(images.permute(0, 3, 1, 2).to(self.places.dtype) / 64 - 2)
        maps = maps * (1 + self.film(meaning)[..., None, None])
        for layer in self.layers:
            maps = maps + layer(maps)
        heat = (3 * self.heat(maps).flatten(2).float()).softmax(-1)
        points = (heat[..., None] * self.places.float()).sum(2)  # bfloat16 is too coarse for this
        return torch.cat([points.flatten(1).to(self.places.dtype), maps.mean((2, 3))], 1)


class Block(nn.Module):
    """The condition shifts, scales and gates each half of it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.modulation, self.qkv = nn.Linear(width, 6 * width), nn.Linear(width, 3 * width)
        self.merge, self.norm = (
            nn.Linear(width, width),
            nn.LayerNorm(width, elementwise_affine=False),
        )
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.SiLU(), nn.Linear(4 * width, width)
        )
        self._heads = width // HEAD_WIDTH
        nn.init.zeros_(self.modulation.weight)

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        shift, scale, gate, *second = self.modulation(condition)[:, None].chunk(6, -1)
        qkv = self.qkv(self.norm(tokens) * (1 + scale) + shift)
        heads = qkv.unflatten(-1, (3, self._heads, HEAD_WIDTH)).permute(2, 0, 3, 1, 4).unbind()
        mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        tokens = tokens + gate * self.merge(mixed)
        shift, scale, gate = second
        return tokens + gate * self.mlp(self.norm(tokens) * (1 + scale) + shift)


class LbmNetwork(nn.Module):
    state_mean: Tensor
    state_scale: Tensor
    action_mean: Tensor  # for each step of a chunk
    action_scale: Tensor
    pitches: Tensor

    def __init__(
        self, size: Size, cameras: int, text_width: int, statistics: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        for name, values in statistics.items():
            self.register_buffer(name, values)
        self.register_buffer("pitches", torch.pi * 1.6 ** torch.arange(FREQUENCIES) / 2)
        width, states, actions = size.width, len(self.state_mean), self.action_mean.shape[1]
        self.eye, self.read = Eye(size), nn.Linear(text_width, width)
        sensed = cameras * self.eye.width + 2 * states + width
        self.sense = nn.Sequential(
            *(nn.Linear(sensed, 3 * width), nn.SiLU(), nn.Linear(3 * width, 2 * width))
        )
        self.clock = nn.Linear(2 * FREQUENCIES, width)
        self._tokens = HORIZON // size.steps_per_token
        self.embed = nn.Linear(size.steps_per_token * (actions + 1), width)
        self.order = nn.Parameter(0.3 * torch.randn(self._tokens, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(size.depth))
        self.emit = nn.Linear(width, size.steps_per_token * actions)
        nn.init.zeros_(self.emit.weight)

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """The loss of flow matching, where some chunks begin with a clean prefix."""
        mask, clean = batch["action_mask"][:, None], self._normal(batch["actions"])
        count, device = len(clean), clean.device
        text = batch["text"] + TEXT_NOISE * torch.randn_like(batch["text"])
        situation = self._situation(batch["images"], batch["state"], text, batch["state_mask"])
        lengths = torch.randint(0, MAX_PREFIX + 1, (count, 1, 1), device=device)
        lengths = lengths * (torch.rand(count, 1, 1, device=device) < 0.8)
        known = (torch.arange(HORIZON, device=device)[:, None] < lengths).float()
        time = torch.rand(count, 1, 1, device=device) ** 2  # most is decided while it is noisy
        noisy = torch.lerp(torch.randn_like(clean), clean, torch.maximum(time, known))
        errors = (self._estimate(noisy * mask, known, time, situation).float() - clean) ** 2
        weights = mask * (1 - known)
        return (weights * errors / (1 - time).clamp(min=0.4) ** 2).sum() / weights.sum()

    def sample(
        self,
        images: Tensor,
        state: Tensor,
        text: Tensor,
        state_mask: Tensor,
        action_mask: Tensor,
        prefix: Tensor,
        known: Tensor,
        noise: Tensor,
    ) -> Tensor:
        """The chunk that begins with `prefix` where `known` is 1."""
        situation = self._situation(images, state, text, state_mask)
        chunk, prefix, known = noise, self._normal(prefix), known[..., None]
        for step in range(FLOW_STEPS):
            chunk = (known * prefix + (1 - known) * chunk) * action_mask[:, None]
            time = chunk.new_full((1, 1, 1), step / FLOW_STEPS)
            estimate = self._estimate(chunk, known, time, situation)
            chunk = chunk + (estimate - chunk) / (FLOW_STEPS - step)
        return chunk * self.action_scale + self.action_mean

    def _normal(self, actions: Tensor) -> Tensor:
        return (actions - self.action_mean) / self.action_scale

    def _situation(self, images: Tensor, state: Tensor, text: Tensor, mask: Tensor) -> Tensor:
        meaning = self.read(8 * text)  # an embedding has the length 1
        seen = [self.eye(view, meaning) for view in images.unbind(1)]
        felt = (state - self.state_mean) / self.state_scale * mask
        return self.sense(torch.cat([*seen, felt, mask, meaning], 1))

    def _estimate(self, chunk: Tensor, known: Tensor, time: Tensor, situation: Tensor) -> Tensor:
        (steering, content), phases = situation.chunk(2, 1), time[:, 0] * self.pitches
        condition = functional.silu(
            steering + self.clock(torch.cat([phases.sin(), phases.cos()], 1))
        )
        # Noise says nothing, so the input grows with what there is to learn from it.
        steps = torch.cat([chunk * torch.maximum(time, known), known], -1)
        tokens = self.embed(steps.unflatten(1, (self._tokens, -1)).flatten(2))
        tokens = tokens + self.order + content[:, None]
        for block in self.blocks:
            tokens = block(tokens, condition)
        return self.emit(tokens).reshape_as(chunk)
