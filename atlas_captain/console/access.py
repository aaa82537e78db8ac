"""Who is admitted to the console."""

import hmac
import ipaddress
import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from atlas_core.errors import AtlasError
from atlas_core.files import read_bytes

TOKEN_PATTERN = r"[A-Za-z0-9_-]{16,200}"  # safe in an address and in a cookie


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_token(path: Path) -> str:
    """A file that is not there is made, with a new token that only its owner can read."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        new = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with suppress(FileExistsError), open(os.open(path, new, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(24) + "\n")
    except OSError as error:
        raise AtlasError(f"cannot write the token to {path}: {error.strerror}") from None
    token = read_bytes(path, 1024).decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(TOKEN_PATTERN, token):
        raise AtlasError(f"{path}: a token is 16 to 200 letters, digits, '-' and '_'")
    return token


def refusal(headers: Mapping[str, str], shown: list[str], token: str | None) -> str | None:
    """Why a request that shows these tokens is not admitted, if it is not."""
    host, origin = headers.get("Host", "").lower(), headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return "a page of another origin may not use the console"
    # An image or a script that another page embeds comes without an Origin. A link may be followed.
    foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if foreign and headers.get("Sec-Fetch-Dest") != "document":
        return "a page of another origin may not use the console"
    if token is not None:
        known = (hmac.compare_digest(t.encode(errors="replace"), token.encode()) for t in shown)
        return None if any(known) else "open the address that Atlas printed, with its token"
    with suppress(ValueError):  # another name for this address may be a stranger's, by DNS
        if is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host:
            return None
    return "without a token, the console answers only to 127.0.0.1 and localhost"
