"""Finds the ROS packages that a model names, whether or not they are installed."""

import os
from pathlib import Path

from atlas_core.errors import AtlasError

SCHEME = "package://"


def find_package(name: str, model: Path) -> Path:
    """A source tree around the model comes before an installed package."""
    above = model.absolute().parents
    manifests = [folder / "package.xml" for folder in above]
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    candidates = [
        *(path.parent for path in manifests if _declares(path, name)),
        *(folder / name for folder in above),
        *(Path(prefix, "share", name) for prefix in prefixes),
    ]
    for folder in candidates:
        if os.path.isdir(folder):
            return folder
    raise AtlasError(
        f"{model}: the package '{name}' is neither in a folder above it nor on AMENT_PREFIX_PATH"
    )


def find_mesh(address: str, model: Path) -> Path:
    """Where a URDF's mesh would be. Makers often ship a package under another folder name."""
    if not address.startswith(SCHEME):
        return model.absolute().parent / address.removeprefix("file://")
    package, _, inside = address.removeprefix(SCHEME).partition("/")
    try:
        return find_package(package, model) / inside
    except AtlasError:
        nearby = [folder / inside for folder in model.absolute().parents]
        return next(filter(os.path.isfile, nearby), nearby[0])


def _declares(manifest: Path, name: str) -> bool:
    readable = os.path.isfile(manifest) and os.access(manifest, os.R_OK)
    return readable and f"<name>{name}</name>".encode() in manifest.read_bytes()
