"""The peer of the whole-body QP: placo, with the same joints, contacts, limits and tasks."""

import tempfile
import xml.etree.ElementTree as ET

import numpy as np
import placo

from atlas_control.whole_body.constraints import FRICTION
from atlas_control.whole_body.dynamics import PERIOD
from atlas_control.whole_body.tasks import Goals
from atlas_core.arrays import Floats, Indices
from atlas_core.msgs.topics import FEET, HANDS
from atlas_core.msgs.types import JointState, Odometry
from atlas_core.robot import Robot

NO_END_STOP = "1000"  # rad


class Placo:
    """It is spared the disturbance observer and the balance's MPC, which our tick keeps."""

    def __init__(self, robot: Robot, columns: Indices) -> None:
        self._robot, driven = robot, [robot.joints[column] for column in columns]
        with tempfile.NamedTemporaryFile("w", suffix=".urdf") as file:
            print(_with_only(driven, robot.urdf.text), file=file, flush=True)
            self._body = body = placo.RobotWrapper(file.name, placo.Flags.ignore_collisions)
        self._columns = robot.indices(body.joint_names())
        self._solver = solver = placo.DynamicsSolver(body)
        solver.dt = PERIOD
        solver.enable_joint_limits(True)
        solver.enable_velocity_limits(True)
        solver.enable_torque_limits(True)
        posture = solver.add_joints_task()
        posture.set_joints(dict(zip(driven, robot.home[columns].tolist(), strict=True)))
        posture.configure("posture", "soft", 0.01)
        self._hands = {
            hand: solver.add_frame_task(robot.target_frames[hand], np.eye(4)) for hand in HANDS
        }
        for hand, task in self._hands.items():
            task.configure(hand, "soft", 1.0, 0.1)
            for part in (task.position(), task.orientation()):
                part.kp, part.kd = 250.0, 32.0
        self._planted = False

    def step(self, state: JointState, base: Odometry, goals: Goals) -> Floats | None:
        """The torques, or None if it finds no solution."""
        body, (w, *xyz) = self._body, base.orientation
        body.state.q = np.concatenate((base.position, xyz, [w], state.position[self._columns]))
        twist = base.linear_velocity, base.angular_velocity
        body.state.qd = np.concatenate((*twist, state.velocity[self._columns]))
        body.update_kinematics()
        if not self._planted:
            self._plant_feet()
        for hand, task in self._hands.items():
            task.T_world_frame = goals.poses[hand].homogeneous
            task.position().dtarget_world = goals.twists[hand][:3]
            task.orientation().omega_world = goals.twists[hand][3:]
        result = self._solver.solve(False)
        return result.tau if result.success else None

    def _plant_feet(self) -> None:
        robot, body, solver = self._robot, self._body, self._solver
        centre = solver.add_com_task(body.com_world())
        centre.configure("centre", "soft", 400.0)
        centre.mask.set_axises("xy")
        centre.kp, centre.kd = 10.0, 6.0
        for foot, link in zip(FEET, robot.file.feet, strict=True):
            frame = robot.target_frames[foot]
            task = solver.add_frame_task(frame, body.get_T_world_frame(frame))
            task.configure(foot, "soft", 4000.0, 400.0)
            for part in (task.position(), task.orientation()):
                part.kp, part.kd = 0.0, 10.0
            contact = solver.add_planar_contact(task)
            contact.length, contact.width = np.ptp(robot.urdf.contact_spheres(link)[:, :2], axis=0)
            contact.mu, contact.weight_forces, contact.weight_moments = FRICTION, 1e-6, 1e-3
        self._planted = True


def _with_only(driven: list[str], urdf: str) -> str:
    """The other joints are fixed. placo has no joints without end stops."""
    root = ET.fromstring(urdf)
    for joint in root.findall("joint"):
        if joint.get("name") not in driven:
            joint.set("type", "fixed")
        elif joint.get("type") == "continuous":
            joint.set("type", "revolute")
            joint.findall("limit")[0].attrib |= {"lower": f"-{NO_END_STOP}", "upper": NO_END_STOP}
    return ET.tostring(root, encoding="unicode")
