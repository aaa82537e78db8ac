"""Things to carry. A load file says how they vary, where they stand, and what their trial asks."""

from pathlib import Path

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse, read_yaml
from atlas_sim.loads.file import LoadFile

METADATA_KEY = "atlas_load"  # under which a policy's ONNX file has the load that it was trained on
LOADS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def read_load(source: str | Path) -> LoadFile:
    """Read a built-in load file by its name, or any other by its path."""
    path = LOADS.get(str(source), Path(source))
    if not (path.suffix or path.is_file()):
        raise AtlasError(unknown("load", str(source), [*LOADS, "FILE.yaml"]))
    return parse(LoadFile, read_yaml(path), path)
