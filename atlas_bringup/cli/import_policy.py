"""`atlas import`."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from atlas_bringup.cli.common import Commands, add_command, as_request, pair, positive, report
from atlas_core.errors import missing_extra


def register(commands: Commands) -> None:
    """Add `atlas import` to the command line."""
    parser = add_command(commands, "import", import_policy)
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="an ONNX or TorchScript file, or its folder")
    add("--robot", required=True, metavar="FILE", help="the robot file, or a configuration")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the .onnx to write")
    add(
        "--from",
        dest="format",
        metavar="FORMAT",
        help="unitree, mjlab, beyondmimic, isaaclab, holosoma, legged_gym, rl_sar, twist2 "
        "or playground (never detected)",
    )
    add("--contract", type=Path, metavar="FILE", help="a contract, or keys that replace those read")
    add("--description", type=Path, metavar="FILE", help="the YAML file that describes it")
    add("--rate", type=positive, metavar="HZ", help="the policy's rate")
    add("--gait-period", type=positive, metavar="S", help="the period of its gait clock")
    add(
        "--term",
        dest="terms",
        type=pair("THEIRS=OURS"),
        action="append",
        default=[],
        metavar="THEIRS=OURS",
        help="our name for an unknown observation term, such as gyro=angular_velocity",
    )
    add("--imu", metavar="FRAME", help="the link or site of the IMU that it was trained with")
    add("--trust", action="store_true", help="let a TorchScript file run its code, to convert it")
    add("--robot-gains", action="store_true", help="take kp and kd from the robot file")
    add("--motion", type=Path, metavar="FILE", help="the reference motion, as .npz, .csv or .pkl")
    add("--motion-rate", type=positive, metavar="HZ", help="the frame rate of --motion")
    add("--model", type=Path, metavar="FILE", help="the model that it was trained on")
    add("--force", action="store_true", help="only warn of implausible gains, defaults and order")


def import_policy(arguments: argparse.Namespace) -> None:
    """Give a policy from another framework its contract, in one ONNX file."""
    from atlas_core.robot import Robot
    from atlas_eval.policy_import import import_and_write
    from atlas_policy.importing.draft import ImportRequest
    from atlas_policy.importing.table import contract_table

    request = as_request(ImportRequest, arguments, terms=dict(arguments.terms))
    output: Path = arguments.output
    imported = import_and_write(request, Robot(arguments.robot), output, _from_script)
    files = [str(path) for path in imported.files]
    lines = [f"Read as {imported.format}: {', '.join(files)}", contract_table(imported.policy)]
    for title, items in (("Assumed", imported.assumptions), ("Warnings", imported.warnings)):
        lines += ["\n- ".join([f"{title}:", *items])] * bool(items)
    lines += ["Nothing was assumed."] * (not imported.assumptions) + [f"Wrote {output}"]
    data = {
        "output": str(output),
        "format": imported.format,
        "files": files,
        "contract": imported.policy.contract.model_dump(mode="json", exclude_defaults=True),
        "assumed": imported.assumptions,
        "warnings": imported.warnings,
    }
    report(arguments, data, "\n\n".join(lines))


def _from_script(path: Path, width: int) -> Any:
    if not find_spec("torch"):
        raise missing_extra(f"converting {path}", "train")
    from atlas_learn.torchscript import to_onnx

    return to_onnx(path, width)
