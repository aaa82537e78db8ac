import pytest


@pytest.fixture
def make_task(biped, tmp_path):
    """Makes a built-in task, or a tracking task from these keys of a recipe, always alike."""
    import torch
    from recipes import swaying, write_recipe

    from atlas_learn.envs.physics.backend import Backend
    from atlas_learn.tasks.registry import find_task

    def make(name, count=4, backend=None, motion=None, robot_flag="", **keys):
        source = (
            name if name != "track" else write_recipe(tmp_path, motion or swaying(biped), **keys)
        )
        torch.manual_seed(0)
        return find_task(str(source), robot_flag).task(
            count, backend or Backend.choose("cpu", 1), 0
        )

    return make
