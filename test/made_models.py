"""Small URDF models for tests."""

G1_LEG = "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll"
INERTIAL = """<inertial><mass value="{}"/>
<inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>"""


def hinge(name, parent, xyz="0 0 0", axis="0 1 0", lower=-1.5, upper=1.5, inside="", shapes=""):
    """A joint, and the link `NAME_link` that it moves."""
    return f"""<link name="{name}_link">{INERTIAL.format(0.5)}{shapes}</link>
<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{name}_link"/>
<origin xyz="{xyz}"/><axis xyz="{axis}"/>{inside}
<limit lower="{lower}" upper="{upper}" effort="80" velocity="20"/></joint>
"""


def chain(parent, names):
    return "".join(map(hinge, names, [parent, *(f"{name}_link" for name in names)]))


def legs(hip_tilt=0.0):
    """Two legs whose knees cannot pass zero. The hips' pitch axes may slope, as the H2's do."""
    parts = ""
    for side, sign in (("left", 1), ("right", -1)):
        names = [f"{side}_{name}" for name in G1_LEG.split()]
        places = [f"0 {0.1 * sign} 0", "0 0 0", "0 0 0", "0 0 -.3", "0 0 -.3", "0 0 -.03"]
        axes = [f"0 1 {-sign * hip_tilt}", "1 0 0", "0 0 1", "0 1 0", "0 1 0", "1 0 0"]
        parents = ["base", *(f"{name}_link" for name in names)]
        for name, *rest in zip(names, parents, places, axes, strict=False):
            parts += hinge(name, *rest, lower=0 if "knee" in name else -1.5)
    return parts


def urdf_of(parts, base=""):
    return f"""<robot name="made">
<link name="base">{INERTIAL.format(8)}{base}</link>
{parts}</robot>"""
