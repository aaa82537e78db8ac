"""The LBM: a diffusion transformer over action chunks, conditioned on images, state and a prompt.

It is trained by flow matching (Lipman et al., 2023). Flow time runs from noise at 0 to the chunk at
1. The network estimates the clean chunk, from which the flow's velocity follows: a narrow network
could not carry the noise through to its output.

An auxiliary head first estimates the goal, the command at which the hands will next pause, and the
transformer is conditioned on that. So every frame before a grasp trains the image encoder to locate
the object.

Where the data has verdicts, another head classifies how the task stands in the observation, and the
first keypoint of each image is taught to lie on the task's thing.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from atlas_learn.lbm.image_encoder import ImageEncoder, keypoint_loss
from atlas_learn.lbm.sizes import Size
from atlas_policy.lbm.contract import HORIZON, MAX_PREFIX, UNKNOWN, TaskVerdict

FLOW_STEPS = 10
HEAD_WIDTH, FREQUENCIES = 32, 8
TEXT_NOISE, TEXT_BLEND = 0.03, 0.4  # on each entry of an embedding; the most of another mixed in
TEACHER_FORCING = 0.5  # the share of samples in which the transformer gets the true goal
GOAL_ZOOM = 4.0  # it also gets the goal magnified by this, and clipped
HUBER_BETA = 0.03  # deviations; the loss of a greater error grows only in proportion
VERDICT_WEIGHT, KEYPOINT_WEIGHT = 0.3, 0.05  # in the loss, beside 1 for the flow and the goal
LOSSES = ("loss", "goal_loss", "verdict_loss", "keypoint_loss")  # the last two need verdicts


class DitBlock(nn.Module):
    """A transformer block with adaptive layer norm, as in DiT (Peebles and Xie, 2023)."""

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
    """A residual MLP that fuses the image features, the state and the prompt into one vector."""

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
    """Computes the training losses, and samples action chunks.

    Stored weights are found by these attributes: `eye` is the image encoder, `read` projects the
    prompt, `sense` is the fusion, `aim` is the goal head, `brief` makes the conditioning, `clock`
    embeds the flow time, `order` is the position embedding, `emit` is the output layer, and
    `judge` is the verdict's head.
    """

    state_mean: Tensor
    state_scale: Tensor
    action_mean: Tensor  # for each step of a chunk
    action_scale: Tensor
    emphasis: Tensor  # of each feature of an action, in the loss

    def __init__(
        self,
        size: Size,
        cameras: int,
        text_width: int,
        statistics: Mapping[str, Tensor],
        *,
        judges: bool = False,
        jitter: bool = True,
    ) -> None:
        super().__init__()
        self._jitter = jitter
        for name, values in statistics.items():
            self.register_buffer(name, values)
        self.pitches = nn.Buffer(torch.pi * 1.6 ** torch.arange(FREQUENCIES) / 2)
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
        self.judge: nn.Module | None = None
        if judges:
            self.judge = nn.Sequential(
                nn.Linear(2 * width + states, width), nn.SiLU(), nn.Linear(width, len(TaskVerdict))
            )
        nn.init.zeros_(self.aim.weight)
        nn.init.zeros_(self.emit.weight)

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Return the `LOSSES`. The first is of flow matching, on chunks with a clean prefix."""
        mask, clean = batch["action_mask"], self._normalized(batch["actions"])
        count, device = len(clean), clean.device
        goal = self._normalized(batch["goal"][:, None])[:, -1] * mask
        sensed = batch["images"], batch["state"], _augmented(batch["text"]), batch["state_mask"]
        context, logits = self._encode(*sensed, batch["shift"], jitter=self._jitter)
        aim = self.aim(context).float() * mask
        forced = torch.rand(count, 1, device=device) < TEACHER_FORCING
        given = torch.where(forced, goal, aim.detach())

        lengths = torch.randint(1, MAX_PREFIX + 1, (count, 1, 1), device=device)
        known = (torch.arange(HORIZON, device=device)[:, None] < lengths).float()
        time = torch.rand(count, 1, 1, device=device) ** 2  # most is decided while it is noisy
        noisy = torch.lerp(torch.randn_like(clean), clean, torch.maximum(time, known))
        estimate = self._estimate(
            noisy * mask[:, None], known, time, self._conditioning(context, given)
        )
        weights = mask * self.emphasis
        flow = _loss(estimate.float() - clean, weights[:, None] * (1 - known))
        losses = [flow, _loss(aim - goal, weights)]
        if self.judge:
            wrong = functional.cross_entropy(
                self.judge(context).float(), batch["verdict"], ignore_index=UNKNOWN, reduction="sum"
            )
            places = batch["sighting"].transpose(0, 1).flatten(0, 1)
            astray = keypoint_loss(torch.cat(logits), places, batch["shift"])
            losses += [VERDICT_WEIGHT * wrong / count, KEYPOINT_WEIGHT * astray]
        return torch.stack(losses)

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
        """Integrate the flow from `noise` to a chunk that equals `prefix` where `known` is 1.

        The verdicts' probabilities, if it judges, follow the features of each step.
        """
        context, _ = self._encode(images, state, text, state_mask)
        conditioning = self._conditioning(context, self.aim(context) * action_mask)
        chunk, prefix, known = noise, self._normalized(prefix), known[..., None]
        for step in range(FLOW_STEPS):
            chunk = (known * prefix + (1 - known) * chunk) * action_mask[:, None]
            time = chunk.new_full((1, 1, 1), step / FLOW_STEPS)
            estimate = self._estimate(chunk, known, time, conditioning)
            chunk = chunk + (estimate - chunk) / (FLOW_STEPS - step)
        chunk = chunk * self.action_scale + self.action_mean
        if not self.judge:
            return chunk
        chances = self.judge(context).softmax(1)[:, None].expand(-1, HORIZON, -1)
        return torch.cat([chunk, chances], 2)

    def _normalized(self, actions: Tensor) -> Tensor:
        return (actions - self.action_mean) / self.action_scale

    def _encode(
        self,
        images: Tensor,
        state: Tensor,
        text: Tensor,
        mask: Tensor,
        shift: Tensor | float = 0.0,
        *,
        jitter: bool = False,
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        prompt = self.read(8 * text)  # an embedding has the length 1
        views = [self.eye(view, prompt, shift, jitter=jitter) for view in images.unbind(1)]
        seen, logits = zip(*views, strict=True)
        proprioception = (state - self.state_mean) / self.state_scale * mask
        fused = self.sense(torch.cat([*seen, proprioception, mask, prompt], 1))
        return torch.cat([fused, proprioception], 1), logits

    def _conditioning(self, context: Tensor, goal: Tensor) -> Tensor:
        return self.brief(torch.cat([context, goal, torch.tanh(GOAL_ZOOM * goal)], 1))

    def _estimate(self, chunk: Tensor, known: Tensor, time: Tensor, conditioning: Tensor) -> Tensor:
        (steering, content), phases = conditioning.chunk(2, 1), time[:, 0] * self.pitches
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
    """Perturb prompt embeddings by blending and noise, to stand in for other wordings."""
    blend = TEXT_BLEND * torch.rand_like(text[:, :1])
    noise = TEXT_NOISE * torch.rand_like(blend) * torch.randn_like(text)
    return functional.normalize(torch.lerp(text, text.roll(1, 0), blend) + noise, dim=1)


def _loss(errors: Tensor, weights: Tensor) -> Tensor:
    """Return a weighted Huber loss. Squares would dwell on the few unforeseeable moments."""
    losses = functional.smooth_l1_loss(
        errors, torch.zeros_like(errors), reduction="none", beta=HUBER_BETA
    )
    return (weights * losses).sum() / weights.sum().clamp(min=1)
