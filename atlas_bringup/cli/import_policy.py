"""`atlas import`."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from atlas_bringup.cli.common import Commands, add_command, pair, positive, report
from atlas_core.errors import AtlasError


def register(commands: Commands) -> None:
    parser = add_command(commands, "import", import_policy, reports=True)
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="an ONNX file, or the folder of an export")
    add("--robot", required=True, metavar="FILE", help="the robot file, or a configuration")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the .onnx to write")
    add(
        "--from",
        dest="format",
        metavar="FORMAT",
        help="playground; or, if it is not recognised, unitree, mjlab, isaaclab or holosoma",
    )
    add(
        "--contract",
        type=Path,
        metavar="FILE",
        help="a contract, or keys that replace what is read",
    )
    add("--description", type=Path, metavar="FILE", help="its deploy.yaml or IO_descriptors.yaml")
    add("--rate", type=positive, metavar="HZ", help="of the policy")
    add("--gait-period", type=positive, metavar="S", help="of its gait clock")
    add(
        "--term",
        dest="terms",
        type=pair("THEIRS=OURS"),
        action="append",
        default=[],
        metavar="THEIRS=OURS",
        help="what an observation term of an unknown name is",
    )
    add("--robot-gains", action="store_true", help="take kp and kd from the robot file")
    add("--motion", type=Path, metavar="FILE", help="the .npz or .csv that it follows")
    add("--motion-rate", type=positive, metavar="HZ", help="of that file")
    add("--model", type=Path, metavar="FILE", help="Playground's scene, if not the robot's model")
    add("--force", action="store_true", help="only warn of implausible gains, defaults and order")


def import_policy(arguments: argparse.Namespace) -> None:
    """Give a policy from another framework its contract, in one ONNX file."""
    from atlas_core.files import replacing
    from atlas_core.robot import Robot
    from atlas_eval.imported_course import add_course
    from atlas_policy.importing.convert import convert
    from atlas_policy.importing.draft import ImportRequest
    from atlas_policy.importing.table import contract_table

    output, robot = arguments.output, Robot(arguments.robot)
    if output.suffix.lower() != ".onnx":
        raise AtlasError(f"{output}: the output's name must end in .onnx")
    values: dict[str, Any] = vars(arguments) | {"terms": dict(arguments.terms)}
    imported = convert(
        ImportRequest(**{f.name: values[f.name] for f in fields(ImportRequest)}), robot, output
    )
    if output.exists() and any(output.samefile(path) for path in imported.files):
        raise AtlasError(f"{output}: is the source itself; choose another output")
    warnings = imported.warnings + add_course(imported.model, imported.policy, robot)
    with replacing(output) as scratch:
        scratch.write_bytes(imported.model.SerializeToString())

    files = [str(path) for path in imported.files]
    lines = [f"Read as {imported.format}: {', '.join(files)}", contract_table(imported.policy)]
    for title, items in (("Assumed", imported.assumptions), ("Warnings", warnings)):
        lines += ["\n- ".join([f"{title}:", *items])] * bool(items)
    lines += ["Nothing was assumed."] * (not imported.assumptions) + [f"Wrote {output}"]
    data = {
        "output": str(output),
        "format": imported.format,
        "files": files,
        "contract": imported.policy.contract.model_dump(mode="json", exclude_defaults=True),
        "assumed": imported.assumptions,
        "warnings": warnings,
    }
    report(arguments, data, "\n\n".join(lines))
