"""A diffusion transformer over chunks of actions, conditioned on images, state and a prompt.

Flow time runs from noise at 0 to the chunk at 1. The network estimates the clean chunk, from which
the flow's velocity follows: a narrow network could not carry the noise through to its output.

It first estimates its goal, the command at which the hands will next pause, and the transformer is
told that. So every frame before a grasp teaches the eye where the thing is.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from atlas_learn.lbm.image_encoder import ImageEncoder
from atlas_learn.lbm.sizes import Size
from atlas_policy.lbm.contract import HORIZON, MAX_PREFIX

FLOW_STEPS = 10
HEAD_WIDTH, FREQUENCIES = 32, 8
TEXT_NOISE, TEXT_BLEND = 0.03, 0.4  # on each entry of an embedding; the most of another mixed in
TEACHER_FORCING = 0.5  # the share of samples in which the transformer is told the true goal
CLOSE_UP = 4.0  # it also gets the goal magnified by this, and clipped
HUBER_BETA = 0.03  # deviations; the loss of a greater error grows only in proportion


class DitBlock(nn.Module):
    """The condition shifts, scales and gates each half of it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.modulation, self.qkv = nn.Linear(width, 6 * width), nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.SiLU(), nn.Linear(4 * width, width)
        )
        self._heads = width // HEAD_WIDTH
        nn.init.zeros_(self.modulation.weight)

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        shift, scale, gate, *second = self.modulation(condition)[:, None].chunk(6, -1)
        qkv = self.qkv(self.norm(tokens) * (1 + scale) + shift)
        query, key, value = qkv.unflatten(-1, (3, self._heads, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        # For so few tokens this is quicker than torch's fused attention.
        attention = (query @ key.transpose(2, 3) / HEAD_WIDTH**0.5).softmax(-1)
        mixed = (attention @ value).transpose(1, 2).flatten(2)
        tokens = tokens + gate * self.merge(mixed)
        shift, scale, gate = second
        return tokens + gate * self.mlp(self.norm(tokens) * (1 + scale) + shift)


class Fusion(nn.Module):
    """Makes one situation of all that is seen, felt and asked."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(3)
        )

    def forward(self, sensed: Tensor) -> Tensor:
        context = self.first(sensed).to(sensed.dtype)
        for layer in self.layers:
            context = context + layer(context)
        return context


class LbmNetwork(nn.Module):
    state_mean: Tensor
    state_scale: Tensor
    action_mean: Tensor  # for each step of a chunk
    action_scale: Tensor
    emphasis: Tensor  # of each feature of an action, in the loss
    pitches: Tensor

    def __init__(
        self, size: Size, cameras: int, text_width: int, statistics: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        for name, values in statistics.items():
            self.register_buffer(name, values)
        self.register_buffer("pitches", torch.pi * 1.6 ** torch.arange(FREQUENCIES) / 2)
        width, states, actions = size.width, len(self.state_mean), self.action_mean.shape[1]
        self.eye, self.read = ImageEncoder(size), nn.Linear(text_width, width)
        self.sense = Fusion(cameras * self.eye.width + 2 * states + width, 2 * width)
        self.aim = nn.Linear(2 * width + states, actions)
        self.brief = nn.Sequential(
            nn.Linear(2 * width + states + 2 * actions, 3 * width),
            nn.SiLU(),
            nn.Linear(3 * width, 2 * width),
        )
        self.clock = nn.Linear(2 * FREQUENCIES, width)
        self._tokens = HORIZON // size.steps_per_token
        self.embed = nn.Linear(size.steps_per_token * (actions + 1), width)
        self.order = nn.Parameter(0.3 * torch.randn(self._tokens, width))
        self.blocks = nn.ModuleList(DitBlock(width) for _ in range(size.depth))
        self.emit = nn.Linear(width, size.steps_per_token * actions)
        nn.init.zeros_(self.aim.weight)
        nn.init.zeros_(self.emit.weight)

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """The losses of flow matching, on chunks with a clean prefix, and of the goal."""
        mask, clean = batch["action_mask"], self._normalized(batch["actions"])
        count, device = len(clean), clean.device
        text, goal = (
            _augmented(batch["text"]),
            self._normalized(batch["goal"][:, None])[:, -1] * mask,
        )
        sensed = batch["images"], batch["state"], text, batch["state_mask"]
        context = self._encode(*sensed, batch["shift"])
        aim = self.aim(context).float() * mask
        given = torch.where(
            torch.rand(count, 1, device=device) < TEACHER_FORCING, goal, aim.detach()
        )

        lengths = torch.randint(1, MAX_PREFIX + 1, (count, 1, 1), device=device)
        known = (torch.arange(HORIZON, device=device)[:, None] < lengths).float()
        time = torch.rand(count, 1, 1, device=device) ** 2  # most is decided while it is noisy
        noisy = torch.lerp(torch.randn_like(clean), clean, torch.maximum(time, known))
        estimate = self._estimate(
            noisy * mask[:, None], known, time, self._conditioning(context, given)
        )
        weights = mask * self.emphasis
        flow = _loss(estimate.float() - clean, weights[:, None] * (1 - known))
        return torch.stack([flow, _loss(aim - goal, weights)])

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
        context = self._encode(images, state, text, state_mask)
        brief = self._conditioning(context, self.aim(context) * action_mask)
        chunk, prefix, known = noise, self._normalized(prefix), known[..., None]
        for step in range(FLOW_STEPS):
            chunk = (known * prefix + (1 - known) * chunk) * action_mask[:, None]
            time = chunk.new_full((1, 1, 1), step / FLOW_STEPS)
            estimate = self._estimate(chunk, known, time, brief)
            chunk = chunk + (estimate - chunk) / (FLOW_STEPS - step)
        return chunk * self.action_scale + self.action_mean

    def _normalized(self, actions: Tensor) -> Tensor:
        return (actions - self.action_mean) / self.action_scale

    def _encode(
        self, images: Tensor, state: Tensor, text: Tensor, mask: Tensor, shift: Tensor | float = 0.0
    ) -> Tensor:
        prompt = self.read(8 * text)  # an embedding has the length 1
        seen = [self.eye(view, prompt, shift) for view in images.unbind(1)]
        proprioception = (state - self.state_mean) / self.state_scale * mask
        return torch.cat(
            [self.sense(torch.cat([*seen, proprioception, mask, prompt], 1)), proprioception], 1
        )

    def _conditioning(self, context: Tensor, goal: Tensor) -> Tensor:
        return self.brief(torch.cat([context, goal, torch.tanh(CLOSE_UP * goal)], 1))

    def _estimate(self, chunk: Tensor, known: Tensor, time: Tensor, brief: Tensor) -> Tensor:
        (steering, content), phases = brief.chunk(2, 1), time[:, 0] * self.pitches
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


def _augmented(text: Tensor) -> Tensor:
    """Embeddings that have strayed, as those of other wordings do."""
    blend = TEXT_BLEND * torch.rand_like(text[:, :1])
    noise = TEXT_NOISE * torch.rand_like(blend) * torch.randn_like(text)
    return functional.normalize(torch.lerp(text, text.roll(1, 0), blend) + noise, dim=1)


def _loss(errors: Tensor, weights: Tensor) -> Tensor:
    """Squares would spend the network on the few moments that nobody could foresee."""
    losses = functional.smooth_l1_loss(
        errors, torch.zeros_like(errors), reduction="none", beta=HUBER_BETA
    )
    return (weights * losses).sum() / weights.sum()
