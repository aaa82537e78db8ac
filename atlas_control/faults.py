"""Every fault, and what is done about it. The supervisor knows only the reactions."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from atlas_core.msgs.topics import POLICY, STANDBY


class Reaction(IntEnum):
    """From mildest to hardest. Any latched fault also refuses the start of a behavior."""

    REFUSE = 0  # carry on, but start nothing new
    BALANCE = 1  # end the behavior and stand
    SETTLE = 2  # get low, then damp
    DAMP = 3  # damp at once
    ESTOP = 4


@dataclass(frozen=True)
class Fault:
    """A row of the fault table."""

    reaction: Reaction
    deadline: float  # s from the cause to the reaction, with policies at 50 Hz
    meaning: str
    distrusts: tuple[str, ...] = ()  # sources whose offers no longer count


WHOLE_BODY = "whole_body"  # the source within the controller
BLIND = (POLICY, STANDBY, WHOLE_BODY)  # nothing can balance without the IMU


def _source_faults(source: str) -> dict[str, Fault]:
    rows = {
        "lost": (0.07, "was killed, froze or restarted, so its offer expired"),
        "not_finite": (0.03, "gave an output that is not finite"),
        "out_of_range": (0.03, "gave a target or gain far out of range, or an unknown joint"),
        "jump": (0.03, "gave a target far from the one before"),
        "overrun": (0.2, "took longer than its period, five times in a row"),
    }
    return {
        f"{source}_{kind}": Fault(
            Reaction.BALANCE, deadline, f"The {source} node {what}", (source,)
        )
        for kind, (deadline, what) in rows.items()
    }


FAULTS: dict[str, Fault] = {
    **_source_faults(POLICY),
    **_source_faults(STANDBY),
    "no_balance": Fault(Reaction.SETTLE, 0.19, "No policy is left to balance the robot", BLIND),
    "qp_unsolvable": Fault(
        Reaction.BALANCE, 0.006, "Whole-body control has no solution", (WHOLE_BODY,)
    ),
    "state_late": Fault(Reaction.DAMP, 0.15, "Joint states stopped: the plant died or froze"),
    "state_frozen": Fault(Reaction.DAMP, 0.11, "Joint states repeat exactly on a moving robot"),
    "joint_frozen": Fault(
        Reaction.BALANCE, 0.3, "One joint's state repeats exactly although it should move"
    ),
    "state_out_of_order": Fault(Reaction.BALANCE, 0.004, "A joint state is older than the last"),
    "state_not_finite": Fault(Reaction.DAMP, 0.004, "A joint state is not finite"),
    "joint_missing": Fault(Reaction.DAMP, 0.004, "A joint state lacks a joint"),
    "imu_late": Fault(Reaction.SETTLE, 0.13, "The IMU has fallen behind the joint states", BLIND),
    "imu_frozen": Fault(Reaction.SETTLE, 0.11, "The IMU repeats exactly while balancing", BLIND),
    "imu_out_of_order": Fault(Reaction.BALANCE, 0.004, "An IMU sample is older than the last"),
    "imu_not_finite": Fault(
        Reaction.SETTLE, 0.004, "An IMU sample is not finite, or no rotation", BLIND
    ),
    "clock_jump": Fault(Reaction.DAMP, 0.004, "Plant time jumped by more than 0.14 s"),
    "plant_restarted": Fault(Reaction.DAMP, 0.004, "Joint states come from a new process"),
    "controller_lost": Fault(Reaction.REFUSE, 0.15, "The controller was killed, and restarted"),
    "controller_stalled": Fault(
        Reaction.DAMP, 0.004, "The controller wakes from a freeze of over 0.12 s"
    ),
    "command_late": Fault(Reaction.DAMP, 0.13, "No command has reached the plant for 0.12 s"),
    "second_sender": Fault(
        Reaction.BALANCE, 0.03, "Another node sends joint_command, and is ignored"
    ),
    "overspeed": Fault(
        Reaction.DAMP, 0.02, "A joint passes its no-load speed for 10 ms; finger-sized drives may"
    ),
    "overtemperature": Fault(
        Reaction.SETTLE, 0.13, "A winding passed its limit in spite of derating"
    ),
    "casing_overtemperature": Fault(Reaction.SETTLE, 0.03, "A motor's casing passed its limit"),
    "motor_error": Fault(
        Reaction.BALANCE, 0.03, "A motor reports an error, such as a failed encoder or a lost link"
    ),
    "fall": Fault(Reaction.DAMP, 0.02, "Tilt or height left the behavior's envelope"),
    "battery_low": Fault(Reaction.REFUSE, 0.13, "The battery is under 15%"),
    "battery_empty": Fault(Reaction.SETTLE, 0.13, "The battery is under 5%"),
    "heartbeat_lost": Fault(
        Reaction.BALANCE, 1.05, "The operator's heartbeat, once heard, stopped for 1 s"
    ),
    "remote_estop": Fault(Reaction.ESTOP, 0.03, "The robot's own remote asked for an e-stop"),
    "remote_lost": Fault(
        Reaction.BALANCE, 3.05, "The robot's remote, once heard, was silent for 3 s: no e-stop"
    ),
    "inherited_estop": Fault(Reaction.ESTOP, 0.25, "The controller was restarted during an e-stop"),
    "hardware": Fault(Reaction.DAMP, 0.03, "The driver reports a failure"),
    "disk_full": Fault(Reaction.REFUSE, 1.0, "The flight log cannot be written"),
    "recorder_lost": Fault(Reaction.REFUSE, 3.1, "The recorder was killed or froze"),
}

RaiseFault = Callable[[str, str], None]  # takes a key of FAULTS and the cause, in words
