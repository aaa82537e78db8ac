<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="phalanx" params="name parent xyz length lower upper">
    <xacro:drive name="${name}" parent="${parent}" child="${name}_link" axis="y" actuator="finger" xyz="${xyz}" lower="${lower}" upper="${upper}"/>
    <link name="${name}_link">
      <xacro:mass kg="0.05" x="0.018" y="0.028" z="${length}" at="0 0 ${-length/2}"/>
      <xacro:block name="${name}_pad" size="0.018 0.028 ${length - 0.002}" at="0 0 ${-length/2}" colour="rubber" solid="true"/>
      <xacro:drum name="${name}_knuckle" radius="0.009" length="0.03" axis="y" colour="shell"/>
    </link>
  </xacro:macro>

  <!-- The palm faces +x, and negative angles curl towards it. The thumb stows flush in the palm,
       so that the open hand is flat, and stands up from it to oppose the fingers. -->
  <xacro:macro name="gripper" params="side">
    <xacro:macro name="finger" params="name y">
      <xacro:phalanx name="${name}_base" parent="${side}_palm" xyz="0.031 ${y} -0.145" length="0.05" lower="-2.1" upper="0.3"/>
      <xacro:phalanx name="${name}_tip" parent="${name}_base_link" xyz="0 0 -0.05" length="0.04" lower="-1.7" upper="0.8"/>
    </xacro:macro>
    <xacro:finger name="${side}_finger_a" y="0.019"/>
    <xacro:finger name="${side}_finger_b" y="-0.019"/>

    <xacro:drive name="${side}_thumb_swing" parent="${side}_palm" child="${side}_thumb_root" axis="z" actuator="finger" xyz="0.03 0 -0.045" lower="-0.8" upper="0.8"/>
    <link name="${side}_thumb_root"><xacro:mass kg="0.05" x="0.02" y="0.02" z="0.02"/></link>
    <xacro:phalanx name="${side}_thumb_base" parent="${side}_thumb_root" xyz="0 0 0" length="0.05" lower="-2.2" upper="0.1"/>
    <xacro:phalanx name="${side}_thumb_tip" parent="${side}_thumb_base_link" xyz="0 0 -0.05" length="0.04" lower="-0.9" upper="1.7"/>
  </xacro:macro>

  <xacro:macro name="arm" params="side out">
    <xacro:drive name="${side}_shoulder_pitch" parent="torso" child="${side}_shoulder" axis="y" actuator="large" xyz="0 ${out*0.27} 0.42"/>
    <link name="${side}_shoulder">
      <xacro:mass kg="1.8" x="0.11" y="0.11" z="0.11"/>
      <xacro:ball name="${side}_shoulder" radius="0.072" colour="blue" solid="true"/>
      <xacro:drum name="${side}_shoulder_motor" radius="0.06" length="0.11" axis="y" at="0 ${-out*0.065} 0" colour="metal"/>
    </link>

    <xacro:drive name="${side}_shoulder_roll" parent="${side}_shoulder" child="${side}_shoulder_gimbal" axis="x" actuator="large"/>
    <link name="${side}_shoulder_gimbal">
      <xacro:mass kg="1.5" x="0.11" y="0.08" z="0.08"/>
      <xacro:drum name="${side}_shoulder_roll_motor" radius="0.042" length="0.142" axis="x" colour="metal"/>
    </link>

    <xacro:drive name="${side}_shoulder_yaw" parent="${side}_shoulder_gimbal" child="${side}_upper_arm" axis="z" actuator="large"/>
    <link name="${side}_upper_arm">
      <xacro:mass kg="2.6" x="0.09" y="0.09" z="0.30" at="0 0 -0.17"/>
      <xacro:drum name="${side}_upper_arm_rod" radius="0.05" length="0.12" at="0 0 -0.19" colour="shell" solid="true"/>
      <xacro:drum name="${side}_humerus" radius="0.036" length="0.28" at="0 0 -0.17" colour="metal"/>
    </link>

    <xacro:drive name="${side}_elbow" parent="${side}_upper_arm" child="${side}_forearm" axis="y" actuator="large" xyz="0 0 -0.33" lower="-2.5" upper="2.5"/>
    <link name="${side}_forearm">
      <xacro:mass kg="2.0" x="0.08" y="0.08" z="0.26" at="0 0 -0.12"/>
      <!-- Ends 0.07 short of the wrist, to clear the heel of the palm at every wrist angle. -->
      <xacro:drum name="${side}_forearm_pad_rod" radius="0.045" length="0.185" at="0 0 -0.0925" solid="true"/>
      <xacro:drum name="${side}_forearm_cover_rod" radius="0.044" length="0.12" at="0 0 -0.15" colour="shell"/>
      <xacro:drum name="${side}_forearm_grip" radius="0.045" length="0.09" at="0 0 -0.155" colour="rubber"/>
      <xacro:drum name="${side}_radius" radius="0.03" length="0.26" at="0 0 -0.14" colour="metal"/>
      <xacro:drum name="${side}_elbow_motor" radius="0.05" length="0.08" axis="y" colour="metal"/>
      <xacro:drum name="${side}_elbow_cap" radius="0.033" length="0.09" axis="y" colour="blue"/>
    </link>

    <xacro:drive name="${side}_forearm_roll" parent="${side}_forearm" child="${side}_wrist" axis="z" actuator="small" xyz="0 0 -0.30"/>
    <link name="${side}_wrist">
      <xacro:mass kg="0.5" x="0.06" y="0.06" z="0.06"/>
      <xacro:ball name="${side}_wrist" radius="0.035" colour="metal"/>
    </link>

    <xacro:drive name="${side}_wrist_pitch" parent="${side}_wrist" child="${side}_wrist_gimbal" axis="y" actuator="small" lower="-1.85" upper="1.85"/>
    <link name="${side}_wrist_gimbal">
      <xacro:mass kg="0.4" x="0.05" y="0.07" z="0.05"/>
      <xacro:drum name="${side}_wrist_cap" radius="0.022" length="0.074" axis="y" colour="blue"/>
    </link>

    <xacro:drive name="${side}_wrist_yaw" parent="${side}_wrist_gimbal" child="${side}_palm" axis="x" actuator="small" lower="-1.0" upper="1.0"/>
    <link name="${side}_palm">
      <xacro:mass kg="0.85" x="0.05" y="0.09" z="0.12" at="0.018 0 -0.075"/>
      <xacro:block name="${side}_palm_pad" size="0.04 0.09 0.165" at="0.02 0 -0.0575" solid="true"/>
      <xacro:block name="${side}_palm" size="0.026 0.088 0.16" at="0.0265 0 -0.058" colour="metal"/>
      <xacro:block name="${side}_hand_shell" size="0.05 0.09 0.14" at="0.012 0 -0.075" colour="shell"/>
    </link>
    <!-- Where fingers and thumb meet. -->
    <xacro:frame name="${side}_hand" parent="${side}_palm" xyz="0.09 0 -0.095"/>
    <xacro:gripper side="${side}"/>
  </xacro:macro>
</robot>
