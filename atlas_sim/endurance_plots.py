"""An endurance trial as one image: torque against speed, power, and winding temperatures."""

from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import missing_extra
from atlas_core.files import replacing
from atlas_sim.endurance import Gauges

try:
    from matplotlib.figure import Figure
except ModuleNotFoundError:
    raise missing_extra("a report", "report") from None

SHOWN = 4  # kinds of joint


def write_plots(path: Path, gauges: Gauges, minutes: Floats, watts: Floats) -> None:
    robot, (speed, torque, temperature) = gauges.robot, gauges.read()
    kinds: dict[str, list[int]] = {}
    for joint in np.argsort(-np.abs(speed * torque).mean(axis=0)):
        name = robot.joints[joint].removeprefix("left_").removeprefix("right_")
        kinds.setdefault(name, []).append(int(joint))
    figure = Figure((11, 7), layout="constrained")
    rows = figure.add_gridspec(2)
    top, bottom = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    for axes, (name, joints) in zip(top.subplots(1, SHOWN), kinds.items(), strict=False):
        limits = robot.no_load_speed, robot.corner_speed, robot.peak_torque
        fastest, corner, peak = (figures[joints[0]] for figures in limits)
        extent = -fastest, fastest, -1.05 * peak, 1.05 * peak
        samples = speed[:, joints].ravel(), torque[:, joints].ravel()
        axes.hexbin(*samples, gridsize=45, bins="log", mincnt=1, extent=extent, linewidths=0)
        for sign in (1, -1):
            outline = sign * np.array([[-fastest, corner, fastest], [peak, peak, 0]])
            axes.plot(*outline, color="C3")
        axes.set_title(f"{name}: {gauges.coverage(joints):.0%} covered", parse_math=False)
        axes.set(xlabel="speed (rad/s)", ylabel="torque (N·m)")
    power, heat = bottom.subplots(1, 2)
    power.plot(minutes, watts, linewidth=0.8)
    power.set(xlabel="minutes", ylabel="power from the battery (W)", ylim=0)
    times = np.linspace(0, minutes[-1], len(temperature))
    for joint in np.argsort(-temperature.max(axis=0))[:6]:
        heat.plot(times, temperature[:, joint], label=robot.joints[joint], linewidth=1)
    heat.axhline(robot.max_temperature.min(), color="C3")
    heat.set(xlabel="minutes", ylabel="winding (°C)")
    heat.legend(fontsize=8)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=90, format="png")
