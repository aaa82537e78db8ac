"""Has mjlab export untrained policies, and records its environment under them. Needs no Atlas."""

import sys
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mjlab.tasks  # noqa: F401 - it registers the tasks
import mujoco
import numpy as np
import torch
from mjlab.asset_zoo.robots.unitree_g1.g1_constants import G1_XML
from mjlab.envs import ManagerBasedRlEnv
from mjlab.rl import RslRlVecEnvWrapper
from mjlab.tasks.registry import load_env_cfg, load_rl_cfg, load_runner_cls
from mjlab.terrains import BoxPyramidStairsTerrainCfg

STEPS = 60
CELL, CELLS = (
    0.1,
    60,
)  # m, and along a side of the ground's map; the stairs' edges lie between cells
VELOCITY, TRACKING = "Mjlab-Velocity-Flat-Unitree-G1", "Mjlab-Tracking-Flat-Unitree-G1"
TASKS = {
    "velocity": VELOCITY,
    "velocity_with_history": VELOCITY,
    "velocity_recurrent": VELOCITY,
    "velocity_on_stairs": VELOCITY.replace("Flat", "Rough"),
    "tracking": TRACKING,
    "tracking_without_estimate": f"{TRACKING}-No-State-Estimation",
}


def write_motion(path: Path, frames: int = STEPS + 20) -> None:
    """Every joint sways, while the base drifts and turns, far from the origin."""
    model = mujoco.MjModel.from_xml_path(str(G1_XML))
    data, rows = mujoco.MjData(model), defaultdict(list)
    phases = np.arange(model.nq - 7)
    for time in np.arange(frames) / 50:
        data.qpos[:3] = 2 + 0.3 * time, -1, 0.8
        mujoco.mju_euler2Quat(data.qpos[3:7], np.array([2.8 + time, 0.1, -0.05]), "zyx")
        data.qpos[7:] = 0.08 * np.sin(4 * time + phases)
        mujoco.mj_kinematics(model, data)
        rows["joint_pos"].append(data.qpos[7:].copy())
        rows["joint_vel"].append(0.32 * np.cos(4 * time + phases))
        rows["body_pos_w"].append(data.xpos[1:].copy())
        rows["body_quat_w"].append(data.xquat[1:].copy())
    still = np.zeros_like(rows["body_pos_w"])
    arrays: dict[str, Any] = {**rows, "body_lin_vel_w": still, "body_ang_vel_w": still}
    np.savez(path, fps=[50], **arrays)


def configured(folder: Path) -> tuple[Any, Any]:
    """Without noise, encoder errors and resets, which are no part of what a policy is given."""
    task, agent = load_env_cfg(TASKS[folder.name], play=True), load_rl_cfg(TASKS[folder.name])
    task.scene.num_envs, task.terminations, task.seed = 1, {}, 0
    task.events.pop("encoder_bias", None)
    if motion := task.commands.get("motion"):
        write_motion(folder / "motion.npz")
        motion.motion_file, motion.joint_position_range = str(folder / "motion.npz"), (0, 0)
    if folder.name.endswith("history"):
        terms = task.observations["actor"].terms
        terms["joint_vel"].clip, terms["joint_vel"].scale = (-1.0, 2.0), 0.05
        terms["base_ang_vel"].scale = (0.25, 0.5, 1.0)
        terms["joint_vel"].history_length, terms["projected_gravity"].history_length = 4, 2
    if folder.name.endswith("recurrent"):
        agent.actor.class_name, agent.actor.rnn_type = "RNNModel", "lstm"
    if folder.name.endswith("stairs"):
        stairs = BoxPyramidStairsTerrainCfg(step_height_range=(0.1, 0.1), step_width=0.3)
        terrain = task.scene.terrain.terrain_generator
        terrain.sub_terrains, terrain.num_rows, terrain.num_cols = {"stairs": stairs}, 1, 1
    agent.logger = "tensorboard"
    return task, agent


def ground_heights(model: mujoco.MjModel) -> np.ndarray:
    """The terrain's height in each cell round the origin, with a row for each y."""
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    places = CELL * (np.arange(CELLS) + 0.5 - CELLS / 2)
    down, terrain = np.array([0.0, 0, -1]), np.eye(6, dtype=np.uint8)[0]

    def height(x: float, y: float) -> float:
        return 9 - mujoco.mj_ray(model, data, np.array([x, y, 9]), down, terrain, True, -1, None)

    return np.array([[height(x, y) for x in places] for y in places])


def record(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    task, agent = configured(folder)
    env = ManagerBasedRlEnv(task, device="cpu")
    wrapped = RslRlVecEnvWrapper(env)
    runner = load_runner_cls(TASKS[folder.name])(wrapped, asdict(agent), str(folder), "cpu")
    runner.logger.init_logging_writer()
    runner.save(str(folder / "model.pt"))  # which exports the ONNX file
    policy, robot, rows = runner.get_inference_policy(), env.scene["robot"].data, defaultdict(list)
    observation = wrapped.reset()[0]
    for _ in range(STEPS):
        steered = "twist" in task.commands
        now = {
            "observation": observation["actor"],
            "action": (action := policy(observation)),
            "joint_position": robot.joint_pos,
            "joint_velocity": robot.joint_vel,
            "position": robot.root_link_pos_w,
            "orientation": robot.root_link_quat_w,
            "gyro": env.scene["robot/imu_ang_vel"].data,
            "velocity": env.scene["robot/imu_lin_vel"].data,
            "command": env.command_manager.get_command("twist") if steered else torch.zeros(1, 3),
        }
        for name, value in now.items():
            rows[name].append(np.array(value[0].tolist()))
        observation = wrapped.step(action)[0]
        rows["target"].append(np.array(robot.joint_pos_target[0].tolist()))
    arrays: dict[str, Any] = {**rows, "joints": env.scene["robot"].joint_names}
    arrays |= {"ground": ground_heights(env.sim.mj_model), "cell": CELL}
    np.savez(folder / "run.npz", model=str(G1_XML), **arrays)


if __name__ == "__main__":
    with torch.no_grad():
        for name in sys.argv[2:] or TASKS:
            if not (Path(sys.argv[1], name) / "run.npz").exists():
                record(Path(sys.argv[1], name))
