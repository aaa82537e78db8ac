"""Whole-body control alone with a noisy plant whose masses are wrong."""

import mujoco
import numpy as np
import pinocchio

from atlas_control.estimator import Estimator
from atlas_control.limiter import Limiter
from atlas_control.whole_body.control import PERIOD, WholeBody
from atlas_control.whole_body.goals import Goals
from atlas_sim.plant import Plant


class Rig:
    def __init__(self, robot, seed=0, heaviness=1.1, legs=True):
        self.robot, self.plant = robot, Plant(robot, seed=seed)
        model = self.plant.model
        model.body_mass[:] *= heaviness * np.random.default_rng(seed).uniform(
            0.95, 1.05, model.nbody
        )
        mujoco.mj_setConst(model, mujoco.MjData(model))
        self.estimator, self.limiter = Estimator(robot), Limiter(robot)
        self.control = WholeBody(robot, legs=legs)
        self.setpoint = self.plant.holding_home()
        self.control.start(self._sense(), self.estimator, None)
        if legs:
            self.plant.release()
        self.touched = set()  # pairs of bodies, but for feet on the floor

    def run(self, seconds, goals=None):
        """`goals` may be a function of the time since this call."""
        plant = self.plant
        for tick in range(round(seconds / PERIOD)):
            now = goals(tick * PERIOD) if callable(goals) else goals or Goals()
            for part in range(round(PERIOD / self.robot.period)):
                state = self._sense()
                if not part:
                    self.setpoint[:, self.control.columns] = self.control.step(
                        state, self.estimator, now
                    )
                plant.step(self.limiter.limit(self.setpoint.copy(), state))
            if tick % 5 == 0:
                self._note_contacts()

    def glide(self, seconds, poses, **others):
        """Move the goals from the present poses to these, at a steady speed."""
        starts = self.control.poses()

        def goals(time):
            now, twists = {}, {}
            for name, end in poses.items():
                start = starts[name]
                shift = end.translation - start.translation
                turn = pinocchio.log3(end.rotation @ start.rotation.T)
                rotation = pinocchio.exp3(turn * time / seconds) @ start.rotation
                now[name] = pinocchio.SE3(rotation, start.translation + shift * time / seconds)
                twists[name] = np.concatenate((shift, turn)) / seconds
            return Goals(now, twists, **others)

        self.run(seconds, goals)

    def push(self, impulse, seconds=0.1, goals=None):
        force = self.plant.data.body("torso").xfrc_applied
        force[:2] = np.array(impulse) / seconds
        self.run(seconds, goals)
        force[:2] = 0

    def true_pose(self, name):
        body = self.plant.data.body(self.robot.target_frames.get(name, name))
        return pinocchio.SE3(body.xmat.reshape(3, 3).copy(), body.xpos.copy())

    def error(self, name, goal):
        """In metres and degrees."""
        miss = self.true_pose(name).actInv(goal)
        angle = np.linalg.norm(pinocchio.log3(miss.rotation))
        return np.linalg.norm(miss.translation), np.degrees(angle)

    def _sense(self):
        state, imu = self.plant.sense()
        self.estimator.update(state, imu)
        return state

    def _note_contacts(self):
        model = self.plant.model
        for pair in model.geom_bodyid[self.plant.data.contact.geom].tolist():
            names = tuple(sorted(model.body(body).name for body in pair))
            if "world" not in names or not set(names) & set(self.robot.file.feet):
                self.touched.add(names)


def pose(x, y, z=0.0, yaw=0.0):
    return pinocchio.SE3(
        pinocchio.exp3(np.array([0, 0, yaw], dtype=float)), np.array([x, y, z], dtype=float)
    )
