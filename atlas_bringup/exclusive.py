"""One stack for each domain and namespace on a computer: a second would fell the first's robot."""

import hashlib
import os
import socket

from atlas_core.errors import AtlasError
from atlas_stack.options import Options
from atlas_stack.processes import HARDWARE, SIM, Process, processes


def claim(process: Process, namespace: str) -> socket.socket:
    """Hold a node's place until the result is closed, or this process ends in any way."""
    role = "plant" if process in (SIM, HARDWARE) else process.name
    domain, namespace = os.environ.get("ROS_DOMAIN_ID") or "0", "/" + namespace.lstrip("/")
    key = hashlib.sha256(f"{domain} {namespace} {role}".encode()).hexdigest()
    place = socket.socket(socket.AF_UNIX)  # only its abstract name is used; it never listens
    try:
        place.bind(f"\0atlas-{key}")
    except OSError:
        place.close()
        raise AtlasError(
            f"a {role} is already running in the namespace '{namespace}' of ROS domain {domain}; "
            "end it, or choose another --namespace"
        ) from None
    return place


def check_vacant(options: Options) -> None:
    """One refusal before any node starts, and not one from each."""
    for process in processes(options):
        claim(process, options.namespace).close()
