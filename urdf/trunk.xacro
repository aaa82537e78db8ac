<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="pelvis_and_waist">
    <link name="pelvis">
      <xacro:mass kg="11" x="0.20" y="0.22" z="0.16"/>
      <xacro:block name="pelvis" size="0.21 0.11 0.18" solid="true"/>
      <xacro:block name="pelvis_shell" size="0.23 0.30 0.17" at="0 0 0.015" colour="shell"/>
      <xacro:drum name="pelvis_keel_rod" radius="0.062" length="0.085" axis="x" at="0 0 -0.045" colour="shell"/>
    </link>
    <xacro:frame name="imu" parent="pelvis"/>

    <!-- Yaw comes last, so a lean keeps its direction however far the torso has turned. -->
    <xacro:drive name="waist_pitch" parent="pelvis" child="waist" axis="y" actuator="large" xyz="0 0 0.14" lower="-1.1" upper="1.1"/>
    <link name="waist">
      <xacro:mass kg="1.5" x="0.10" y="0.12" z="0.10"/>
      <xacro:drum name="waist_motor" radius="0.066" length="0.14" axis="y" colour="metal"/>
      <xacro:drum name="waist_cap" radius="0.042" length="0.152" axis="y" colour="blue"/>
    </link>
    <xacro:drive name="waist_roll" parent="waist" child="spine" axis="x" actuator="large" lower="-0.55" upper="0.55"/>
    <link name="spine">
      <xacro:mass kg="1.5" x="0.10" y="0.10" z="0.10"/>
      <xacro:drum name="spine" radius="0.07" length="0.11" at="0 0 0.075" colour="metal"/>
    </link>
    <xacro:drive name="waist_yaw" parent="spine" child="torso" axis="z" actuator="large"/>
  </xacro:macro>

  <!-- Holds the torso at the height it has on straight legs. -->
  <xacro:macro name="stand">
    <link name="stand">
      <xacro:mass kg="120" x="0.5" y="0.5" z="0.5" at="0 0 0.2"/>
      <xacro:drum name="stand_plate" radius="0.32" length="0.04" at="0 0 0.02" colour="metal"/>
      <xacro:drum name="stand_column" radius="0.07" length="1.2" at="0 0 0.64" colour="blue" solid="true"/>
    </link>
    <xacro:frame name="imu" parent="stand" xyz="0 0 0.98"/>
    <joint name="torso_mount" type="fixed">
      <parent link="stand"/>
      <child link="torso"/>
      <origin xyz="0 0 1.12"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="torso_and_head">
    <link name="torso">
      <xacro:mass kg="19" x="0.24" y="0.32" z="0.36" at="0 0 0.29"/>
      <xacro:block name="chest_pad" size="0.24 0.33 0.36" at="0 0 0.31" solid="true"/>
      <xacro:block name="chest" size="0.225 0.22 0.25" at="0 0 0.30" colour="shell"/>
      <xacro:macro name="edge" params="name x y">
        <xacro:drum name="${name}_rod" radius="0.0625" length="0.24" at="${x} ${y} 0.305" colour="shell"/>
      </xacro:macro>
      <xacro:edge name="front_left" x="0.05" y="0.105"/>
      <xacro:edge name="front_right" x="0.05" y="-0.105"/>
      <xacro:edge name="back_left" x="-0.05" y="0.105"/>
      <xacro:edge name="back_right" x="-0.05" y="-0.105"/>
      <xacro:block name="flanks" size="0.10 0.335 0.24" at="0 0 0.305" colour="blue"/>
      <xacro:drum name="collar_front_rod" radius="0.0625" length="0.21" axis="y" at="0.05 0 0.425" colour="shell"/>
      <xacro:drum name="collar_back_rod" radius="0.0625" length="0.21" axis="y" at="-0.05 0 0.425" colour="shell"/>
      <xacro:drum name="belly_front_rod" radius="0.0625" length="0.21" axis="y" at="0.05 0 0.185" colour="shell"/>
      <xacro:drum name="belly_back_rod" radius="0.0625" length="0.21" axis="y" at="-0.05 0 0.185" colour="shell"/>
      <xacro:block name="yoke" size="0.10 0.21 0.365" at="0 0 0.305" colour="blue"/>
      <xacro:block name="chest_grip" size="0.02 0.19 0.17" at="0.11 0 0.29" colour="rubber"/>
      <xacro:block name="chest_lamp" size="0.01 0.10 0.012" at="0.112 0 0.405" colour="light"/>
      <xacro:block name="battery" size="0.02 0.20 0.23" at="-0.11 0 0.305" colour="metal"/>
    </link>

    <xacro:drive name="neck_yaw" parent="torso" child="neck" axis="z" actuator="small" xyz="0 0 0.49"/>
    <link name="neck">
      <xacro:mass kg="0.6" x="0.06" y="0.06" z="0.12" at="0 0 0.06"/>
      <xacro:drum name="neck" radius="0.034" length="0.16" at="0 0 0.07" colour="metal"/>
    </link>
    <xacro:drive name="neck_pitch" parent="neck" child="head" axis="y" actuator="small" xyz="0 0 0.165" lower="-1.0" upper="1.3"/>
    <link name="head">
      <xacro:mass kg="2.8" x="0.12" y="0.18" z="0.18" at="0.02 0 0"/>
      <xacro:ball name="head" radius="0.115" solid="true"/>
      <xacro:block name="head_shell" size="0.17 0.225 0.225" at="0.01 0 0" colour="shell"/>
      <xacro:drum name="bezel" radius="0.113" length="0.075" axis="x" at="0.05 0 0" colour="shell"/>
      <xacro:drum name="halo" radius="0.104" length="0.01" axis="x" at="0.088 0 0" colour="light"/>
      <xacro:drum name="face" radius="0.089" length="0.01" axis="x" at="0.091 0 0" colour="rubber"/>
      <xacro:drum name="left_lens" radius="0.013" length="0.01" axis="x" at="0.093 0.032 0" colour="blue"/>
      <xacro:drum name="right_lens" radius="0.013" length="0.01" axis="x" at="0.093 -0.032 0" colour="blue"/>
    </link>
    <!-- Optical frames: z ahead, x to the right, y down. -->
    <xacro:frame name="left_camera" parent="head" xyz="0.10 0.032 0" rpy="${-pi/2} 0 ${-pi/2}"/>
    <xacro:frame name="right_camera" parent="head" xyz="0.10 -0.032 0" rpy="${-pi/2} 0 ${-pi/2}"/>
  </xacro:macro>
</robot>
