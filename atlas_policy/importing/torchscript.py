"""What can be told of a TorchScript file without loading it, which would run its code."""

import zipfile
import zlib
from pathlib import Path

from atlas_core.errors import AtlasError
from atlas_core.files import check_file

SUFFIXES = (".pt", ".pth", ".jit")
MAX_BYTES = 512 * 1024**2  # also once unpacked


def is_torchscript(path: Path) -> bool:
    """Whether a file is named as PyTorch's files are."""
    return path.suffix.lower() in SUFFIXES


def check_archive(path: Path, *, trusted: bool) -> None:
    """Refuse a file that is no whole TorchScript archive, or that the user has not vouched for."""
    check_file(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_BYTES:
                raise AtlasError(f"{path}: it unpacks to over {MAX_BYTES // 1024**2} MiB")
            if damaged := archive.testzip():
                raise AtlasError(f"{path}: its part '{damaged}' is damaged")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise AtlasError(f"{path}: not a whole TorchScript file, which is a zip archive") from None
    if not any(member.filename.endswith("/constants.pkl") for member in members):
        raise AtlasError(
            f"{path}: holds no TorchScript. If it is a training checkpoint, export the policy "
            "first, as the framework's play.py does"
        )
    if not trusted:
        raise AtlasError(
            f"{path}: TorchScript is a program, and converting it runs that program with your "
            "rights. If you trust where it came from, give --trust"
        )
