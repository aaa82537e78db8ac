<?xml version="1.0"?>
<!-- An original Atlas-class humanoid: 90 kg, 1.9 m. Metres, kilograms and radians. -->
<robot name="atlas" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="configuration" default="biped"/>
  <xacro:property name="configuration" value="$(arg configuration)"/>

  <xacro:include filename="parts.xacro"/>
  <xacro:include filename="leg.xacro"/>
  <xacro:include filename="trunk.xacro"/>
  <xacro:include filename="arm.xacro"/>

  <xacro:if value="${configuration == 'test_stand'}">
    <xacro:stand/>
  </xacro:if>
  <xacro:unless value="${configuration == 'test_stand'}">
    <xacro:macro name="lower_limb" params="side out">
      <xacro:leg side="${side}" out="${out}"/>
      <xacro:if value="${configuration == 'wheeled'}"><xacro:wheel side="${side}" out="${out}"/></xacro:if>
      <xacro:unless value="${configuration == 'wheeled'}"><xacro:foot side="${side}"/></xacro:unless>
    </xacro:macro>
    <xacro:lower_limb side="left" out="1"/>
    <xacro:lower_limb side="right" out="-1"/>
    <xacro:pelvis_and_waist/>
  </xacro:unless>

  <xacro:arm side="left" out="1"/>
  <xacro:arm side="right" out="-1"/>
  <xacro:torso_and_head/>
</robot>
