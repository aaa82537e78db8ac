"""A link to a Unitree robot over Cyclone DDS, on one network interface."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeVar
from xml.sax.saxutils import quoteattr

import numpy as np

from atlas_core.errors import AtlasError, missing_extra
from atlas_core.msgs.cdr import LITTLE_ENDIAN
from atlas_core.msgs.topics import Topic
from atlas_core.ros.sockets import bind_to_interface, open_sockets
from atlas_core.wire import unitree
from atlas_core.wire.link import LOOPBACK

try:
    from cyclonedds import core, domain, idl, pub, sub
    from cyclonedds.idl import types
    from cyclonedds.qos import Policy, Qos
    from cyclonedds.topic import Topic as DdsTopic
except ImportError:
    raise missing_extra("Unitree's protocol", "unitree") from None

T = TypeVar("T")

FAST_DDS = "1.15"  # its vendor's number
# The robot's Cyclone 0.10.2 has no other unsigned byte. It rejects the announcement of a type
# with a `uint8` in it, and can then crash, even if we only listen.
OCTET = types.byte
CDR_ONLY = Policy.DataRepresentation(use_cdrv0_representation=True)
LAYOUTS = {
    "MotorCmd_": unitree.MOTOR_COMMAND,
    "LowCmd_": unitree.LOW_COMMAND,
    "IMUState_": unitree.IMU_STATE,
    "MotorState_": unitree.MOTOR_STATE,
    "LowState_": unitree.LOW_STATE,
    "BmsState_": unitree.BATTERY_STATE,
}


class UnitreeLink:
    """A Cyclone DDS participant that implements `Link`."""

    def __init__(self, interface: str, domain_id: int) -> None:
        others_sockets = open_sockets()
        try:
            configured = domain.Domain(domain_id, _configuration(interface))
            participant: Any = domain.DomainParticipant(domain_id)
        except core.DDSException as error:
            raise AtlasError(
                f"cannot open DDS domain {domain_id} on '{interface}'; "
                f"is it up, with an IPv4 address? {error}"
            ) from None
        if interface == LOOPBACK:  # Cyclone listens on 0.0.0.0, whichever interface it is given
            bind_to_interface(open_sockets() - others_sockets, interface)
        # Readers and writers keep their participant alive, and so must keep its domain.
        participant.configured_domain = configured
        self._participant: Any = participant
        self._topics: dict[str, Any] = {}
        self._wait_sets: dict[str, Any] = {}

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]:
        # Reliable, so that readers of either reliability match; keep-last, so that it never blocks.
        qos = Qos(CDR_ONLY, Policy.Reliability.Reliable(0), Policy.History.KeepLast(topic.depth))
        writer: Any = pub.DataWriter(self._participant, self._topic(topic), qos)
        sample = object.__new__(writer.data_type)

        def send(value: T) -> None:
            topic.codec.write(value, sample, dds_type)
            writer.write(sample)

        return send

    def reader(self, topic: Topic[T]) -> Callable[[], T | None]:
        """It hears others only, never this link's own publishers."""
        newest = Policy.History.KeepLast(topic.depth)
        qos = Qos(CDR_ONLY, Policy.Reliability.BestEffort, Policy.IgnoreLocal.Participant, newest)
        reader: Any = sub.DataReader(self._participant, self._topic(topic), qos)
        anything = core.SampleState.Any | core.ViewState.Any | core.InstanceState.Any
        self._wait_sets[topic.name] = core.WaitSet(self._participant)
        self._wait_sets[topic.name].attach(core.ReadCondition(reader, anything))

        def receive() -> T | None:
            while taken := reader.take():
                if taken[0].sample_info.valid_data:  # else it only says that a writer has left
                    return topic.codec.read(taken[0])
            return None

        return receive

    def wait(self, topic: Topic[Any], timeout: float) -> None:
        self._wait_sets[topic.name].wait(round(timeout * 1e9))

    def _topic(self, topic: Topic[Any]) -> Any:
        if topic.name not in self._topics:
            kind = dds_type(topic.codec.ros_type)
            self._topics[topic.name] = DdsTopic(self._participant, topic.name, kind)
        return self._topics[topic.name]


def _configuration(interface: str) -> str:
    """Given in full, so that CYCLONEDDS_URI cannot add an interface or a peer."""
    general = f"<Interfaces><NetworkInterface name={quoteattr(interface)}/></Interfaces>"
    discovery = ""
    if interface == LOOPBACK:
        general += "<AllowMulticast>false</AllowMulticast>"
        discovery = '<ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/>'
        discovery += "</Peers>"
    # ROS is in the same domain by default, and Cyclone prints an error for each of its types.
    ignored = f"<IgnoreTypeInformation>{FAST_DDS}</IgnoreTypeInformation>"
    sections = f"<General>{general}</General><Discovery>{discovery}</Discovery>"
    sections += f"<Compatibility>{ignored}</Compatibility>"
    return f'<CycloneDDS><Domain id="any">{sections}</Domain></CycloneDDS>'


@cache
def dds_type(name: str) -> Any:
    """DDS matches peers by their types, so these are declared in full. Their bytes pass as is."""
    if name in LAYOUTS:
        layout = LAYOUTS[name]
        package, fields = "unitree_hg", {key: _idl(layout[key]) for key in layout.names or ()}
    else:
        package, fields = "unitree_api", _api_fields(name)
    kind: Any = idl.make_idl_struct(name, f"{package}.msg.dds_.{name}", fields)
    kind.serialize = lambda sample, **_: LITTLE_ENDIAN + sample.payload
    kind.deserialize = lambda data: SimpleNamespace(
        payload=data[4:] if data[:2] == LITTLE_ENDIAN[:2] else b""
    )
    return kind


def _idl(layout: np.dtype[Any]) -> Any:
    array: Any = types.array
    if layout.subdtype:
        return array[_idl(layout.base), layout.shape[0]]
    if layout.fields:
        return dds_type(next(name for name, known in LAYOUTS.items() if known == layout))
    return OCTET if layout == np.uint8 else getattr(types, layout.name)


def _api_fields(name: str) -> dict[str, Any]:
    sequence: Any = types.sequence
    table: dict[str, dict[str, Any]] = {
        "RequestIdentity_": {"id": types.int64, "api_id": types.int64},
        "RequestLease_": {"id": types.int64},
        "RequestPolicy_": {"priority": types.int32, "noreply": bool},
        "RequestHeader_": {
            "identity": "RequestIdentity_",
            "lease": "RequestLease_",
            "policy": "RequestPolicy_",
        },
        "Request_": {"header": "RequestHeader_", "parameter": str, "binary": sequence[OCTET]},
        "ResponseStatus_": {"code": types.int32},
        "ResponseHeader_": {"identity": "RequestIdentity_", "status": "ResponseStatus_"},
        "Response_": {"header": "ResponseHeader_", "data": str, "binary": sequence[OCTET]},
    }
    fields = table[name].items()
    return {key: dds_type(kind) if isinstance(kind, str) else kind for key, kind in fields}
