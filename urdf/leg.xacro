<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <!-- `out` is +1 on the left and -1 on the right. -->
  <xacro:macro name="leg" params="side out">
    <xacro:drive name="${side}_hip_pitch" parent="pelvis" child="${side}_hip" axis="y" actuator="large" xyz="0 ${out*0.13} -0.07"/>
    <link name="${side}_hip">
      <xacro:mass kg="2.5" x="0.12" y="0.10" z="0.12"/>
      <xacro:ball name="${side}_hip" radius="0.075" solid="true"/>
      <xacro:drum name="${side}_hip_motor" radius="0.075" length="0.12" axis="y" colour="metal"/>
      <xacro:drum name="${side}_hip_cap" radius="0.052" length="0.132" axis="y" colour="blue"/>
    </link>

    <xacro:drive name="${side}_hip_roll" parent="${side}_hip" child="${side}_hip_gimbal" axis="x" actuator="large" lower="-0.9" upper="0.9"/>
    <link name="${side}_hip_gimbal">
      <xacro:mass kg="2.0" x="0.12" y="0.09" z="0.09"/>
      <xacro:drum name="${side}_hip_roll_motor" radius="0.05" length="0.16" axis="x" colour="metal"/>
    </link>

    <xacro:drive name="${side}_hip_yaw" parent="${side}_hip_gimbal" child="${side}_thigh" axis="z" actuator="small"/>
    <link name="${side}_thigh">
      <xacro:mass kg="6.5" x="0.12" y="0.12" z="0.40" at="0 0 -0.21"/>
      <xacro:drum name="${side}_thigh_rod" radius="0.065" length="0.21" at="0 0 -0.255" solid="true"/>
      <xacro:drum name="${side}_femur" radius="0.045" length="0.36" at="0 0 -0.21" colour="metal"/>
      <xacro:drum name="${side}_thigh_cover_rod" radius="0.066" length="0.15" at="0 0 -0.215" colour="shell"/>
      <xacro:block name="${side}_thigh_shell" size="0.165 0.125 0.30" at="0 0 -0.21" colour="shell"/>
    </link>

    <xacro:drive name="${side}_knee" parent="${side}_thigh" child="${side}_shin" axis="y" actuator="large" xyz="0 0 -0.42" lower="-0.15" upper="2.6"/>
    <link name="${side}_shin">
      <xacro:mass kg="4.0" x="0.09" y="0.09" z="0.40" at="0 0 -0.18"/>
      <xacro:drum name="${side}_shin_rod" radius="0.05" length="0.33" at="0 0 -0.165" solid="true"/>
      <xacro:drum name="${side}_knee_motor" radius="0.062" length="0.11" axis="y" colour="metal"/>
      <xacro:drum name="${side}_knee_cap" radius="0.042" length="0.122" axis="y" colour="blue"/>
      <xacro:drum name="${side}_tibia" radius="0.032" length="0.38" at="0 0 -0.22" colour="metal"/>
      <xacro:block name="${side}_shin_shell" size="0.125 0.105 0.33" at="0 0 -0.19" colour="shell"/>
      <xacro:drum name="${side}_ankle_motor" radius="0.042" length="0.085" axis="y" at="0 0 -0.42" colour="metal"/>
    </link>
  </xacro:macro>

  <xacro:macro name="foot" params="side">
    <xacro:drive name="${side}_ankle_pitch" parent="${side}_shin" child="${side}_ankle" axis="y" actuator="large" xyz="0 0 -0.42" lower="-1.4" upper="1.4"/>
    <link name="${side}_ankle">
      <xacro:mass kg="0.5" x="0.06" y="0.06" z="0.06"/>
      <xacro:drum name="${side}_ankle_cap" radius="0.028" length="0.095" axis="y" colour="blue"/>
    </link>

    <xacro:drive name="${side}_ankle_roll" parent="${side}_ankle" child="${side}_foot" axis="x" actuator="small" lower="-0.6" upper="0.6"/>
    <link name="${side}_foot">
      <xacro:mass kg="1.3" x="0.28" y="0.12" z="0.04" at="0 0 -0.05"/>
      <xacro:block name="${side}_sole_pad" size="0.28 0.12 0.03" at="0 0 -0.055" colour="rubber" solid="true"/>
      <xacro:block name="${side}_foot_shell" size="0.265 0.115 0.056" at="0 0 -0.04" colour="shell"/>
    </link>
    <xacro:frame name="${side}_sole" parent="${side}_foot" xyz="0 0 -0.07"/>
  </xacro:macro>

  <xacro:macro name="wheel" params="side out">
    <xacro:drive name="${side}_wheel" parent="${side}_shin" child="${side}_tyre" axis="y" actuator="large" xyz="0 ${out*0.08} -0.42"/>
    <link name="${side}_tyre">
      <xacro:mass kg="1.8" x="0.23" y="0.06" z="0.23"/>
      <xacro:drum name="${side}_tread_shell" radius="0.13" length="0.09" axis="y" colour="rubber" solid="true"/>
      <xacro:drum name="${side}_rim" radius="0.075" length="0.088" axis="y" colour="shell"/>
      <xacro:block name="${side}_spoke" size="0.13 0.094 0.025" colour="blue"/>
    </link>
  </xacro:macro>
</robot>
