"""`atlas retarget`."""

import argparse
import importlib.util
import math
from pathlib import Path
from typing import Any

from atlas_bringup.cli.common import Commands, add_command, finite, pair, positive, progress, report
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, missing_extra

PREVIEW = 20.0  # s of a video that nobody asked for
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")
INPUT_SUFFIXES = (".bvh", ".yaml", ".yml", ".mcap", ".db3", ".csv", ".pkl")
LISTED = 4  # joints beyond each limit, in the text


def register(commands: Commands) -> None:
    """Add `atlas retarget` to the command line."""
    parser = add_command(commands, "retarget", retarget)
    add = parser.add_argument
    add("clip", type=Path, metavar="CLIP", help="BVH, keyframes, a log, or .csv, .npz or .pkl")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the motion, as .npz")
    add("--robot", default="biped", help=f"{', '.join(CONFIGURATIONS)} or a robot file")
    add("--start", type=finite, metavar="SECONDS", help="leave out what comes before")
    add("--end", type=finite, metavar="SECONDS", help="leave out what comes after")
    add("--source-robot", metavar="ROBOT", help="that CLIP was made for; default: --robot or a G1")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--motion-rate", type=positive, metavar="HZ", help="frames a second, which a CSV lacks")
    add("--frame-time", type=finite, metavar="SECONDS", help="or the time between two frames")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--video", type=Path, metavar="FILE", help=f"default: the first {PREVIEW:g} s, beside FILE")
    add("--no-video", action="store_true", help="make no preview")
    add = parser.add_argument_group("what is otherwise worked out from a BVH clip").add_argument
    add("--unit", help="m, dm, cm, mm, in, ft, cmu or a length in metres")
    add("--up", type=str.lower, metavar="AXIS", help="x, y or z; write --up=-y for a negative axis")
    add(
        "--joint",
        type=pair("ROLE=NAME"),
        action="append",
        default=[],
        metavar="ROLE=NAME",
        help="a joint's role, such as left_knee=LeftLeg",
    )


def retarget(arguments: argparse.Namespace) -> None:
    """Fit motion capture, keyframes, a log or a robot's motion to a robot, as a reference."""
    clip, output = arguments.clip, arguments.output
    _check_outputs(clip, output, arguments.video)
    video = None if arguments.no_video else _video(arguments.video, output)  # before MuJoCo loads
    from atlas_core.robot import Robot
    from atlas_data.motion import write_motion
    from atlas_learn.motion.audit import audit, travel
    from atlas_learn.motion.feasibility import effort
    from atlas_learn.motion.kinematic_model import KinematicModel
    from atlas_learn.motion.loading import ReferenceLoader
    from atlas_learn.motion.mocap.conventions import Overrides

    robot = Robot(arguments.robot)
    frame_time = 1 / arguments.motion_rate if arguments.motion_rate else arguments.frame_time
    given = Overrides(frame_time, arguments.unit, arguments.up, dict(arguments.joint))
    motion, found = ReferenceLoader(
        clip, robot, arguments.start, arguments.end, given, progress, arguments.source_robot
    ).run()
    write_motion(motion, output)
    kinematics = KinematicModel(robot)
    data = {
        "output": str(output),
        "video": video and str(video),
        "robot": motion.robot,
        "configuration": motion.configuration,
        "frames": motion.frames,
        "rate": motion.rate,
        "duration": motion.duration,
        **travel(motion),
        **audit(motion, kinematics),
        **effort(motion, kinematics),
        "source": found,
    }
    if video:
        from atlas_learn.motion.preview import render_preview

        progress(f"filming {video}")
        render_preview(motion, kinematics, video, math.inf if arguments.video else PREVIEW)
    report(arguments, _rounded(data), _describe(data))


def _check_outputs(clip: Path, output: Path, video: Path | None) -> None:
    """So that a slip never overwrites a source."""
    is_source = output.resolve() == clip.resolve()
    if is_source or output.suffix.lower() in INPUT_SUFFIXES + VIDEO_SUFFIXES:
        raise AtlasError(f"{output}: the motion needs a name of its own, such as one in .npz")
    if output.is_dir():
        raise AtlasError(f"{output}: is a folder; name a file")
    if video and video.suffix.lower() not in VIDEO_SUFFIXES:
        raise AtlasError(f"{video}: a video's name must end in {', '.join(VIDEO_SUFFIXES)}")


def _video(asked: Path | None, output: Path) -> Path | None:
    from atlas_sim.gl import choose_backend

    try:
        if importlib.util.find_spec("av") is None:
            raise missing_extra("video", "video")
        choose_backend()
    except AtlasError as error:
        if asked:
            raise
        progress(f"no preview: {error}")
        return None
    from atlas_learn.motion.preview import is_preview

    beside = output.with_suffix(".mp4")
    if not asked and beside.is_file() and not is_preview(beside):  # such as the take's own footage
        progress(f"no preview: it would overwrite {beside}; name another file with --video")
        return None
    return asked or beside


def _describe(data: dict[str, Any]) -> str:
    source, lines = data["source"], []
    if source["kind"] == "bvh":
        lines.append(
            f"clip: {1 / source['frame_time']:.4g} Hz, unit {source['unit']:.4g} m, {source['up']} "
            f"up, joints found by {source['joints_found_by']}, scaled by {source['scale']:.2f}"
        )
        if source["frame_time"] != source["stated_frame_time"]:
            flight = source["flight_frame_time"]
            why = f"; its flight implies {flight:.4f} s" if flight else ""
            lines.append(f"  not its stated frame time of {source['stated_frame_time']:.4f} s{why}")
        if source["skipped_frames"]:
            lines.append(f"  frames of a rest pose left out: {source['skipped_frames']}")
    if source["kind"] == "retargeted":
        lines.append(f"clip: {source['rate']:.4g} Hz, made for {source['made_for']}")
    if "height_shift" in source:
        lines.append(f"floor: the base was moved to it by up to {source['height_shift']:.3f} m")
    lines.append(
        f"motion: {data['duration']:.2f} s, ending {data['root_travel']:.2f} m from its start"
    )
    lines.append(
        f"feet: sink {1e3 * data['foot_sink']:.1f} mm, slide {1e3 * data['foot_slide']:.1f} mm"
    )
    if data["colliding_links"]:
        links = " and ".join(data["colliding_links"])
        lines.append(f"collision: {links}, by {1e3 * data['self_collision']:.1f} mm")
    for kind, unit in (("too_fast", "rad/s"), ("too_weak", "N·m")):
        lines += [
            f"{kind.replace('_', ' ')}: {row['joint']} needs {row['needed']:.0f} of "
            f"{row['limit']:.0f} {unit} at {row['time']:.2f} s; over for {row['seconds']:.2f} s"
            for row in data[kind][:LISTED]
        ]
        if len(data[kind]) > LISTED:
            lines.append(f"  and {len(data[kind]) - LISTED} more joints; see --json")
    if not data["too_fast"] + data["too_weak"]:
        speed, torque = data["peak_speed_share"], data["peak_torque_share"]
        lines.append(f"actuators: at most {speed:.0%} of a speed and {torque:.0%} of a torque")
    if data["unsupported_seconds"]:
        lines.append(f"the floor cannot supply the forces for {data['unsupported_seconds']:.2f} s")
    return "\n".join(
        [*lines, "wrote " + " and ".join(filter(None, [data["output"], data["video"]]))]
    )


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, 6) + 0.0 if isinstance(value, float) else value
