"""Loads the Python function that a task names as its demonstrator."""

import inspect
import runpy
import sys
from collections.abc import Callable
from functools import partial

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import check_file, locate
from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.file import ManipulationTask

MAX_BYTES = 1024**2


def load_script(task: ManipulationTask) -> Callable[[Demonstrator], Script]:
    """Runs the demonstrator's file, which may import those beside it, and returns its function."""
    if not task.demonstrator:
        raise AtlasError(f"{task.path}: it names no 'demonstrator', so record it by teleoperation")
    file, _, name = task.demonstrator.rpartition(":")
    check_file(path := locate(file, task.path), MAX_BYTES)
    sys.path.append(str(path.parent))
    try:
        defined = runpy.run_path(str(path))
    finally:
        sys.path.remove(str(path.parent))
    if name not in defined:
        scripts = [each for each, value in defined.items() if inspect.isgeneratorfunction(value)]
        raise AtlasError(f"{path}: {unknown('function', name, scripts)}")
    if not inspect.isgeneratorfunction(defined[name]):
        raise AtlasError(f"{path}: {name} must be a generator: write `yield from` before each move")
    try:
        inspect.signature(defined[name]).bind(None, **task.arguments)
    except TypeError as error:
        raise AtlasError(f"{task.path}: 'arguments' do not fit {name}: {error}") from None
    return partial(defined[name], **task.arguments)
