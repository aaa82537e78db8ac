<?xml version="1.0"?>
<!-- Where the 29 joints of a Unitree G1 are, and their ranges. The masses are placeholders. -->
<robot name="g1" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="point_mass" params="name">
    <link name="${name}">
      <inertial>
        <mass value="1"/>
        <inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/>
      </inertial>
    </link>
  </xacro:macro>

  <xacro:macro name="bone" params="name on at axis low high rpy:='0 0 0'">
    <xacro:point_mass name="${name}_link"/>
    <joint name="${name}_joint" type="revolute">
      <parent link="${on}"/>
      <child link="${name}_link"/>
      <origin xyz="${at}" rpy="${rpy}"/>
      <axis xyz="${dict(x='1 0 0', y='0 1 0', z='0 0 1')[axis]}"/>
      <limit lower="${min(low, high)}" upper="${max(low, high)}" effort="0" velocity="0"/>
    </joint>
  </xacro:macro>

  <!-- `y` is 1 on the left and -1 on the right. -->
  <xacro:macro name="leg" params="s y">
    <xacro:bone name="${s}_hip_pitch" on="pelvis" at="0 ${y*.0645} -.1027" axis="y" low="-2.53" high="2.88"/>
    <xacro:bone name="${s}_hip_roll" on="${s}_hip_pitch_link" at="0 ${y*.052} -.0305" rpy="0 -.175 0" axis="x" low="${y*-.52}" high="${y*2.97}"/>
    <xacro:bone name="${s}_hip_yaw" on="${s}_hip_roll_link" at=".025 0 -.1241" axis="z" low="-2.76" high="2.76"/>
    <xacro:bone name="${s}_knee" on="${s}_hip_yaw_link" at="-.0783 ${y*.0021} -.1773" rpy="0 .175 0" axis="y" low="-.09" high="2.88"/>
    <xacro:bone name="${s}_ankle_pitch" on="${s}_knee_link" at="0 0 -.3" axis="y" low="-.87" high=".52"/>
    <xacro:bone name="${s}_ankle_roll" on="${s}_ankle_pitch_link" at="0 0 -.0176" axis="x" low="-.26" high=".26"/>
  </xacro:macro>

  <xacro:macro name="arm" params="s y">
    <xacro:bone name="${s}_shoulder_pitch" on="waist_pitch_link" at=".004 ${y*.1002} .2478" rpy="${y*.279} 0 0" axis="y" low="-3.09" high="2.67"/>
    <xacro:bone name="${s}_shoulder_roll" on="${s}_shoulder_pitch_link" at="0 ${y*.038} -.0138" rpy="${y*-.279} 0 0" axis="x" low="${y*-1.59}" high="${y*2.25}"/>
    <xacro:bone name="${s}_shoulder_yaw" on="${s}_shoulder_roll_link" at="0 ${y*.0062} -.1032" axis="z" low="-2.62" high="2.62"/>
    <xacro:bone name="${s}_elbow" on="${s}_shoulder_yaw_link" at=".0158 0 -.0805" axis="y" low="-1.05" high="2.09"/>
    <xacro:bone name="${s}_wrist_roll" on="${s}_elbow_link" at=".1 ${y*.0019} -.01" axis="x" low="-1.97" high="1.97"/>
    <xacro:bone name="${s}_wrist_pitch" on="${s}_wrist_roll_link" at=".038 0 0" axis="y" low="-1.61" high="1.61"/>
    <xacro:bone name="${s}_wrist_yaw" on="${s}_wrist_pitch_link" at=".046 0 0" axis="z" low="-1.61" high="1.61"/>
  </xacro:macro>

  <xacro:point_mass name="pelvis"/>
  <xacro:leg s="left" y="1"/>
  <xacro:leg s="right" y="-1"/>
  <xacro:bone name="waist_yaw" on="pelvis" at="0 0 0" axis="z" low="-2.62" high="2.62"/>
  <xacro:bone name="waist_roll" on="waist_yaw_link" at="-.004 0 .044" axis="x" low="-.52" high=".52"/>
  <xacro:bone name="waist_pitch" on="waist_roll_link" at="0 0 0" axis="y" low="-.52" high=".52"/>
  <xacro:arm s="left" y="1"/>
  <xacro:arm s="right" y="-1"/>
</robot>
