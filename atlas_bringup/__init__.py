"""Starts things: the `atlas` command, the nodes' processes, launch descriptions and demos."""
