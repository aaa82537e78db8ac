"""The flight log of a lockstep run, as the recorder node would write it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from atlas_core.errors import AtlasError
from atlas_core.timing import Every
from atlas_data.flight_log.format import RECORDED, RunInfo, drives_of
from atlas_data.flight_log.store import logs_folder
from atlas_data.flight_log.tap import Tap
from atlas_data.flight_log.writer import LogWriter
from atlas_stack.lockstep import Lockstep

BATCH_PERIOD = 0.5  # s of plant time


@contextmanager
def flight_log(run: Lockstep) -> Iterator[Path]:
    """Records a run from now on, in the folder of its option `logs`. Yields the log's folder."""
    options, robot = run.stack.options, run.stack.robot
    tap, due = Tap(lambda: run.time), Every(BATCH_PERIOD)
    run.bus.filters |= tap.listeners
    for name, message in run.bus.latest.items():
        if name in RECORDED and RECORDED[name].latched:
            tap.listeners[name](message)
    described = RunInfo(
        robot=robot.file.name,
        directory=os.getcwd(),
        options=asdict(options),
        drives=drives_of(robot),
    )

    def write() -> None:
        log.write(run.time, tap.take())
        if log.problem:
            raise AtlasError(log.problem)

    with closing(LogWriter(logs_folder(options.logs), described)) as log:
        write()  # so that a folder that cannot be written shows before anything moves
        run.add("recorder", lambda: write() if due(run.time) else None)
        try:
            yield log.folder
        finally:
            write()
