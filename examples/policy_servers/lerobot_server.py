"""Serves a LeRobot policy in openpi's protocol. Run this file with the Python that has lerobot.

It imports nothing of Atlas, and needs msgpack and websockets beside lerobot. LeRobot's own server
exchanges pickles of its classes, which only a client with lerobot and torch could read.
"""

import argparse
import threading
import traceback
from typing import Any

import msgpack
import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from websockets.sync.server import ServerConnection, serve

MAX_REQUEST = 64 * 1024**2  # bytes


class LeRobotPolicy:
    """A checkpoint with its own normalization, from an observation to an action chunk."""

    def __init__(self, checkpoint: str, device: str) -> None:
        self._config = config = PreTrainedConfig.from_pretrained(checkpoint)
        config.device = device
        self._policy = get_policy_class(config.type).from_pretrained(checkpoint, config=config)
        self._before, self._after = make_pre_post_processors(
            config, checkpoint, preprocessor_overrides={"device_processor": {"device": device}}
        )
        if config.n_obs_steps > 1:
            raise SystemExit(f"{checkpoint} takes {config.n_obs_steps} observations, and not one")
        self.inputs = {key: tuple(each.shape) for key, each in config.input_features.items()}
        self._lock = threading.Lock()

    @torch.inference_mode()
    def __call__(self, observation: dict[str, Any]) -> np.ndarray:
        batch = {key: self._tensor(key, observation) for key in self.inputs}
        with self._lock:
            batch = self._before(batch | {"task": observation["prompt"]})
            chunk = self._policy.predict_action_chunk(batch)
            steps = [self._after(step) for step in chunk.unbind(1)]
        return torch.cat(steps).float().cpu().numpy()

    def _tensor(self, key: str, observation: dict[str, Any]) -> torch.Tensor:
        if key not in observation:
            raise ValueError(f"the policy takes '{key}', which the mapping lacks")
        tensor, shape = torch.tensor(observation[key]), self.inputs[key]
        if key in self._config.image_features:
            tensor = (tensor.permute(2, 0, 1) if tensor.shape[-1] == 3 else tensor) / 255
        if tensor.shape != shape:
            raise ValueError(f"the policy takes '{key}' as {shape}, not {tuple(tensor.shape)}")
        return tensor[None]


def answer(policy: LeRobotPolicy, client: ServerConnection) -> None:
    """Answer a client's observations until it leaves, or one fails."""
    client.send(msgpack.packb({"inputs": policy.inputs}))
    for request in client:
        try:
            actions = policy(msgpack.unpackb(request, object_hook=_array))
        except Exception:  # the protocol reports any failure as text
            client.send(traceback.format_exc())
            return
        layout = {b"dtype": actions.dtype.str, b"shape": actions.shape}
        packed = {b"__ndarray__": True, b"data": actions.tobytes(), **layout}
        client.send(msgpack.packb({"action": packed}))


def _array(fields: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in fields:
        return fields
    return np.frombuffer(fields[b"data"], fields[b"dtype"]).reshape(fields[b"shape"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a pretrained_model folder, or a name on the hub")
    parser.add_argument("--host", default="127.0.0.1", help="it admits anyone who can reach it")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    policy = LeRobotPolicy(arguments.checkpoint, arguments.device)
    with serve(
        lambda client: answer(policy, client),
        arguments.host,
        arguments.port,
        origins=[None],  # no web page may connect
        compression=None,
        max_size=MAX_REQUEST,
    ) as server:
        port = server.socket.getsockname()[1]
        print(f"serving on ws://{arguments.host}:{port}; it takes {policy.inputs}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
