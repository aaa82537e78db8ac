"""Collects demonstrations, and trains a Large Behavior Model (LBM) on them by behavior cloning."""
