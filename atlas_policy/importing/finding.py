"""Finding the files of an export, as the frameworks lay them out."""

import os
from pathlib import Path

from atlas_core.errors import AtlasError
from atlas_policy.contract import METADATA_KEY

MAX_DEPTH = 3  # folders below the source, such as velocity/v0/exported


def find_graph(source: Path, output: Path) -> Path:
    if not source.is_dir():
        return source
    is_ours = output.is_file() and METADATA_KEY.encode() in output.read_bytes()
    earlier_import = output.resolve() if is_ours else None
    for depth in range(MAX_DEPTH + 1):
        found = [path for path in _graphs(source, depth) if path.resolve() != earlier_import]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(str(path.relative_to(source)) for path in found[:10])
            raise AtlasError(
                f"{source}: holds several ONNX files ({names}); give one as the source, or name "
                "them as `graph` and `encoder` in --contract"
            )
    raise AtlasError(f"{source}: holds no ONNX file")


def find_description(graph: Path, name: str) -> Path | None:
    """Beside the graph, or in a neighbouring folder that has no graph of its own."""
    folder = Path(os.path.abspath(graph)).parent
    if (folder / name).is_file():
        return folder / name

    def is_unclaimed(place: Path) -> bool:
        graphs = [*_graphs(place, 0), *_graphs(place, 1)]
        return all(other.parent == folder for other in graphs)

    above = folder.parent
    for paths in (folder.glob(f"*/{name}"), above.glob(name), above.glob(f"*/{name}")):
        found = [path for path in sorted(paths) if is_unclaimed(path.parent)]
        if len(found) == 1:
            return found[0]
        if found:
            raise AtlasError(f"both {found[0]} and {found[1]} may describe it: give --description")
    return None


def _graphs(folder: Path, depth: int) -> list[Path]:
    paths = folder.glob("*/" * depth + "*.[oO][nN][nN][xX]")
    return sorted(path for path in paths if not path.name.startswith("."))
