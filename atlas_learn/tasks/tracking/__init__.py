"""The tracking task: following any reference motion, with or without an object."""
