"""The simulated world: the MuJoCo plant, its scenes and tasks, ground truth and perturbations."""
