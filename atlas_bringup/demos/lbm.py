"""The demo of the LBM: it is prompted, and the ground truth says what it did."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from atlas_bringup.demos.tour import Operators
from atlas_captain.client import Client
from atlas_core.errors import AtlasError
from atlas_sim.gl import backend, working_backend
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.scene_copy import SceneCopy
from atlas_sim.tasks.file import ManipulationTask
from atlas_sim.tasks.judge import VERDICT_DELAY, is_done
from atlas_stack.lbm import chosen_lbm
from atlas_stack.options import Options
from atlas_stack.stack import Stack
from atlas_stack.world import plant_for, tasks_in_play

PROMPT_TIMEOUT = 60.0  # s for a prompt

logger = logging.getLogger(__name__)


def prompted_options(options: Options, prompt: str | None) -> tuple[Options, str | None]:
    """The options and the first prompt, if the demo is of the LBM. `flat` becomes the workshop."""
    if prompt is None and options.configuration != "test_stand":
        return options, None
    if prompt is None and working_backend() is None:
        logger.warning("the LBM needs EGL or OSMesa for its camera, so the stand only holds a pose")
        return options, None
    with_scene = replace(options, scene="workshop") if options.scene == "flat" else options
    if chosen_lbm(with_scene):
        backend()
        first = next((task.prompts[0] for task in _tasks(with_scene).values()), None)
        return with_scene, prompt or first
    if prompt is not None:
        raise AtlasError(f"--prompt needs an LBM, and none is loaded for {options.configuration}")
    return options, None


def prompted_tour(
    stack: Stack,
    client: Client,
    operators: Operators,
    first: str,
    say: Callable[[str], None],
    *,
    typing: bool,
) -> list[dict[str, object]]:
    """Send each prompt, and return the tasks that the ground truth shows done after it."""
    tasks, results = _tasks(stack.options), list[dict[str, object]]()
    scene = SceneCopy(plant_for(stack.robot, stack.options), client.bus)
    for prompt in _prompts(first, tasks, say) if typing else [first]:
        if operators.have_control():
            raise AtlasError("somebody has taken control")
        say(f'Prompt: "{prompt}"')
        try:
            client.prompt(prompt)
            client.wait_for_prompt(PROMPT_TIMEOUT)
        except AtlasError as error:
            if not typing:
                raise
            client.prompt("")
            say(str(error))
            continue
        client.sleep(VERDICT_DELAY)
        truth = GroundTruth(scene.latest())
        done = [name for name, task in tasks.items() if is_done(task, truth)]
        say(f"The LBM has finished. Done in the simulator: {', '.join(done) or 'nothing'}")
        results.append({"prompt": prompt, "done": done})
    return results


def _prompts(
    first: str, tasks: dict[str, ManipulationTask], say: Callable[[str], None]
) -> Iterator[str]:
    yield first
    examples = "".join(f"\n  {task.prompts[:2][-1]}" for task in tasks.values())
    say(f"Type a prompt, or nothing to go on. For example:{examples}")
    with suppress(EOFError):
        while text := input("> ").strip():
            yield text


def _tasks(options: Options) -> dict[str, ManipulationTask]:
    return {task.name: task for task in tasks_in_play(options)}
