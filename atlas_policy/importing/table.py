"""A policy's contract, for a person to read."""

from collections.abc import Sequence
from itertools import groupby

from atlas_policy.contract import Observation
from atlas_policy.policy import Policy


def contract_table(policy: Policy) -> str:
    """Format a policy's rate, observations and joints as aligned tables of text."""
    contract = policy.contract
    facts = [["rate", f"{contract.rate:g} Hz"]]
    for name in ("forward", "sideways", "turn", "height"):
        low, high = getattr(contract.commands, name)
        facts += [[name, f"{low:g} to {high:g}"]] * bool(low or high)
    if contract.duration:
        facts.append(["duration", f"{contract.duration:g} s"])
    if contract.imu:
        facts.append(["IMU", contract.imu])
    if contract.watched:
        facts.append(["watched", ", ".join(contract.watched)])
    if contract.anchor:
        facts.append(["anchor", contract.anchor])
    if contract.reference_stream:
        facts.append(["reference", "from the topic"])
    joints = [["output", "joint", "target", "default", "scale", "kp", "kd", "limits"]]
    for index, joint in enumerate(contract.joints):
        figures = (f"{x + 0:.4g}" for x in (joint.default, joint.scale, joint.kp, joint.kd))
        limits = "{:g} to {:g}".format(*joint.limits) if joint.limits else ""
        joints.append([str(index), joint.name, joint.target, *figures, limits])
    return "\n\n".join(_aligned(rows) for rows in (facts, _observation_rows(policy), joints))


def _observation_rows(policy: Policy) -> list[list[str]]:
    rows, start = [["input", "term", "width", "scale", "history", "notes"]], 0
    widths = policy.obs_builder.term_widths
    sized = enumerate(zip(policy.contract.observations, widths, strict=True))
    for _, members in groupby(sized, lambda member: member[1][0].frame or member[0]):
        block = [member for _, member in members]
        size = sum(term.history * width for term, width in block)
        span = f"{start}-{start + size - 1}" if size > 1 else str(start)
        for term, width in block:
            rows.append([span, term.term, str(width), _numbers(term.scale), *_details(term)])
        start += size
    return rows


def _details(term: Observation) -> list[str]:
    history = [str(term.history)]
    if term.history > 1:
        history += ["by frame" if term.frame else "by term"]
        history += [f"{'newest' if term.newest_first else 'oldest'} first"]
        history += ["from zeros"] * (term.padding == "zeros")
    notes = {
        "values": term.select and " ".join(map(str, term.select)),
        "steps ahead": term.steps and " ".join(map(str, term.steps)),
        "delay": term.delay and str(term.delay),
        "offset": term.offset and _numbers(term.offset),
        "clip": term.clip and "{:g} to {:g}".format(*term.clip),
        "period": term.period and f"{term.period:.4g} s",
        "stops below": term.standing and f"{term.standing.below:g}",
    }
    return [", ".join(history), ", ".join(f"{key} {text}" for key, text in notes.items() if text)]


def _numbers(value: float | list[float]) -> str:
    values = value if isinstance(value, list) else [value]
    if len(set(values)) > 1 and len(values) > 4:
        return f"{min(values):.4g} to {max(values):.4g}"
    return " ".join(f"{x:.4g}" for x in (values if len(set(values)) > 1 else values[:1]))


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """A column that is empty below its heading is left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:]) or len(rows) == 1]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
