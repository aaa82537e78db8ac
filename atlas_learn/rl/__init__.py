"""Reinforcement learning with PPO: its settings, the runner, checkpoints and the export to ONNX."""
