"""`atlas check`."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from atlas_bringup.cli.common import Commands, add_command, assignments, at_least, progress, report
from atlas_bringup.cli.tables import table
from atlas_core.errors import AtlasError, missing_extra
from atlas_stack.options import NO_STANDBY, Options


def register(commands: Commands) -> None:
    """Add `atlas check` to the command line."""
    parser = add_command(commands, "check", check, ["robot", "standby", "provider"])
    parser.add_argument("behavior", metavar="POLICY", help="a policy file, or a shipped behavior")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the page; default: NAME.check.html"
    )
    parser.add_argument(
        "--quick", action="store_true", help="give the same verdict, but measure no margins"
    )
    parser.add_argument(
        "--seed",
        type=at_least(0),
        default=0,
        metavar="S",
        help="the seed of the sensor noise and the push's timing",
    )
    for flag, metavar, description in (
        ("--require", "NAME=VALUE", "the level that a sweep requires, such as delay=20 (ms)"),
        ("--only", "CHECK", "run only the checks that are named"),
        ("--skip", "CHECK", "leave this check out"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=description)


def check(arguments: argparse.Namespace) -> None:
    """Check a policy before hardware: its contract, its gains, its speed and its margins."""
    from atlas_core.files import parse
    from atlas_eval.check.run import COLUMNS, run_checks, select_checks
    from atlas_eval.check.sweeps import Requirements
    from atlas_eval.trial import EvalRequest

    chosen = select_checks(arguments.only, arguments.skip)
    required = parse(Requirements, dict(assignments("--require", arguments.require)), "--require")
    output = _page_path(arguments)
    options = Options.from_values({"standby": NO_STANDBY} | vars(arguments))
    request = EvalRequest(arguments.behavior, options)
    result = run_checks(request, chosen, required, arguments.seed, progress, quick=arguments.quick)

    text = table(COLUMNS, result.rows(chosen))
    report(arguments, result.figures() | {"page": output and str(output)}, text)
    if output:
        from atlas_eval.check.page import write_page

        write_page(output, result)
        progress(f"wrote {output}")
    if result.failed:
        raise AtlasError(f"{arguments.behavior} fails: {', '.join(result.failed)}")


def _page_path(arguments: argparse.Namespace) -> Path | None:
    output = arguments.output or Path(f"{Path(arguments.behavior).stem}.check.html")
    if output.suffix.lower() not in (".html", ".htm"):  # so that a slip never overwrites a policy
        raise AtlasError(f"{output}: the page's name must end in .html")
    if find_spec("matplotlib"):
        return output
    if arguments.output:
        raise missing_extra("the page", "report")
    progress(f"atlas: {missing_extra('a page with plots', 'report')}")
    return None
