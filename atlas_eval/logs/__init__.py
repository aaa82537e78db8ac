"""Compares flight logs and plants with what the simulator and the policies do."""
