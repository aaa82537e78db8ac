"""Choosing how to render without a display. MuJoCo reads the choice when it is imported."""

import importlib
import os
import subprocess
import sys
from functools import cache
from typing import Any

from atlas_core.errors import AtlasError

PROBE = "import mujoco; mujoco.GLContext(16, 16).make_current()"


@cache
def working_backend() -> str | None:
    """Returns the first OpenGL backend that works. Each is tried in a process, as it may crash."""
    for name in filter(None, dict.fromkeys([os.environ.get("MUJOCO_GL"), "egl", "osmesa"])):
        environment = os.environ | {"MUJOCO_GL": name}
        probe = subprocess.run([sys.executable, "-c", PROBE], env=environment, capture_output=True)
        if probe.returncode == 0:
            return name
    return None


def backend() -> str:
    """Returns the name of MuJoCo's module for the working backend, or says what to install."""
    if (found := working_backend()) is None:
        raise AtlasError(
            "drawing needs EGL or OSMesa; on Debian or Ubuntu, `apt install libosmesa6`"
        )
    return "glfw" if found == "glx" else found


def new_gl_context() -> Any:
    """Returns a context of the working backend, whichever MuJoCo chose when it was imported."""
    return importlib.import_module(f"mujoco.{backend()}").GLContext(16, 16)


def choose_backend() -> None:
    """Tells MuJoCo to use the working backend. Call it before anything imports MuJoCo."""
    os.environ["MUJOCO_GL"] = backend()
