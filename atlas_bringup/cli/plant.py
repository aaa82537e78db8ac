"""The command `atlas plant diff`, which compares the low-level parameters of plants."""

import argparse
from dataclasses import asdict

from atlas_bringup.cli.common import Commands, add_command, connected, report
from atlas_bringup.cli.tables import table
from atlas_core.errors import AtlasError
from atlas_stack.options import Options


def register(commands: Commands) -> None:
    """Adds `atlas plant` and its subcommand to the command line."""
    group = commands.add_parser("plant", help="Compare the low-level parameters of plants.")
    actions = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parser = add_command(actions, "diff", diff, ["namespace", "discovery"])
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a policy or behavior, a robot file or configuration, 'sim', or the running 'stack'",
    )
    parser.add_argument(
        "--robot",
        default="",
        metavar="FILE",
        help="what 'sim' and policies are loaded on (default: the first robot among the sources)",
    )


def diff(arguments: argparse.Namespace) -> None:
    """Show where policies, the simulator, robot files and a running stack disagree."""
    from atlas_core.robot.plant_figures import some_of
    from atlas_eval.logs.plant_diff import differences, read_sources

    def ask_stack() -> dict[str, float]:
        with connected(Options.from_values(vars(arguments))) as client:
            return client.plant()

    sources = list(dict.fromkeys(arguments.sources))
    if len(sources) < 2:
        raise AtlasError("name two or more different sources, such as: atlas plant diff walk biped")
    tables = read_sources(sources, arguments.robot, ask_stack)
    if silent := [source for source, figures in tables.items() if not figures]:
        raise AtlasError(f"{silent[0]} does not record the plant that it was trained on")
    found, compared = differences(tables)
    rows = [
        [row.parameter, some_of(row.joints), *(_span(row.values.get(s)) for s in sources)]
        for row in found
    ]
    differing = sum(len(row.joints) or 1 for row in found)
    lines = [table(["parameter", "joints", *sources], rows)] if rows else []
    lines.append(f"{differing} of the {compared} figures that they share differ")
    data = {"agrees": not found, "compared": compared, "differences": list(map(asdict, found))}
    report(arguments, data, "\n".join(lines))


def _span(bounds: tuple[float, float] | None) -> str:
    return " to ".join(dict.fromkeys(f"{value:g}" for value in bounds)) if bounds else ""
