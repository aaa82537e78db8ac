"""`atlas review`."""

import argparse
import signal
from pathlib import Path

from atlas_bringup.cli.common import Commands, add_command, progress
from atlas_core.errors import AtlasError
from atlas_stack.options import Options


def register(commands: Commands) -> None:
    """Add `atlas review` to the parser."""
    parser = add_command(
        commands,
        "review",
        review,
        ["console", "console_token", "console_certificate"],
        reports=False,
    )
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="a dataset, or a folder of datasets"
    )


def review(arguments: argparse.Namespace) -> None:
    """Serve the page on which episodes are played and judged. It needs no running stack."""
    from atlas_captain.console.review import INFO, DatasetBrowser, review_routes
    from atlas_stack.console import demonstrations_folder, open_site

    options = Options.from_values(vars(arguments))
    folder = arguments.folder or demonstrations_folder(options)
    if not DatasetBrowser(folder).folders():
        raise AtlasError(f"{folder}: no dataset; neither it nor a folder in it has {INFO}")
    with open_site(options, review_routes(folder), front="review") as site:
        progress(f"The review page is at {site.address}\nCtrl-C ends it.")
        signal.pause()
