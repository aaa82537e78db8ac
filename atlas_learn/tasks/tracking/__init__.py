"""The tracking task: imitating any reference motion, with or without an object.

It follows DeepMimic (Peng et al., 2018) in its tracking rewards, reference state initialization and
early termination. The policy is a residual on feed-forward targets.
"""
