"""The RL tasks. `registry.py` lists them."""
