"""Stored files: flight logs, motions, LeRobot datasets and motor bench logs."""
