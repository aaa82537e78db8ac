"""Batched simulation for training: the model, domain randomization and physics back ends."""
