"""The controller's peer: a stock rclpy node that moves the same messages and computes nothing."""

import rclpy
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from atlas_core.ros.dds_profile import dds_profile

STATES_PER_ODOMETRY = 5


class Echo(Node):
    def __init__(self) -> None:
        super().__init__("echo")
        self._commands = self.create_publisher(JointTrajectory, "echo/joint_command", 8)
        self._odometries = self.create_publisher(Odometry, "echo/odom", 8)
        self._command = JointTrajectory(points=[JointTrajectoryPoint(), JointTrajectoryPoint()])
        self._odometry, self._count = Odometry(), 0
        self.create_subscription(JointState, "joint_states", self._answer, qos_profile_sensor_data)
        self.create_subscription(Imu, "imu", lambda _: None, qos_profile_sensor_data)
        for topic in ("offers/policy", "offers/standby"):
            self.create_subscription(
                JointTrajectory, topic, lambda _: None, qos_profile_sensor_data
            )

    def _answer(self, state: JointState) -> None:
        self._command.header, self._command.joint_names = state.header, state.name
        for point in self._command.points:
            point.positions, point.velocities = state.position, state.velocity
        self._command.points[0].effort = state.effort
        self._commands.publish(self._command)
        self._count += 1
        if self._count % STATES_PER_ODOMETRY == 0:
            self._odometries.publish(self._odometry)


if __name__ == "__main__":
    with dds_profile(rclpy.get_rmw_implementation_identifier()):  # the same transport as ours
        rclpy.init()
        echo = Echo()
    rclpy.spin(echo)
