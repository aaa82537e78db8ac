"""Offline work: training policies and models, preparing motions, and identifying robots."""

RATE = 50.0  # Hz, of every motion that is made here and every policy that RL trains
