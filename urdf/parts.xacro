<?xml version="1.0"?>
<!-- Building blocks. Names of shapes matter: the `surfaces` table of upper_body.yaml rounds
     every *_rod into a capsule and every *_shell into an ellipsoid, which URDF cannot express. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="actuators" value="${xacro.load_yaml('actuators.yaml')['actuators']}"/>
  <xacro:property name="axes" value="${dict(x='1 0 0', y='0 1 0', z='0 0 1')}"/>
  <xacro:property name="along" value="${dict(x='0 1.5707963268 0', y='1.5707963268 0 0', z='0 0 0')}"/>

  <material name="shell"><color rgba="0.86 0.88 0.90 1"/></material>
  <material name="blue"><color rgba="0.13 0.33 0.62 1"/></material>
  <material name="metal"><color rgba="0.25 0.27 0.30 1"/></material>
  <material name="rubber"><color rgba="0.07 0.07 0.08 1"/></material>
  <material name="light"><color rgba="1.0 0.74 0.25 1"/></material>

  <!-- A driven joint. Without a range it has no end stops. -->
  <xacro:macro name="drive" params="name parent child axis actuator xyz:='0 0 0' lower:=0 upper:=0">
    <xacro:property name="motor" value="${actuators[actuator]}"/>
    <joint name="${name}" type="${'revolute' if upper > lower else 'continuous'}">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}"/>
      <axis xyz="${axes[axis]}"/>
      <limit lower="${lower}" upper="${upper}" effort="${motor['peak_torque']}" velocity="${motor['no_load_speed']}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="frame" params="name parent xyz:='0 0 0' rpy:='0 0 0'">
    <link name="${name}"/>
    <joint name="${name}_mount" type="fixed">
      <parent link="${parent}"/>
      <child link="${name}"/>
      <origin xyz="${xyz}" rpy="${rpy}"/>
    </joint>
  </xacro:macro>

  <!-- Inertia of a uniform box with these side lengths. -->
  <xacro:macro name="mass" params="kg x y z at:='0 0 0'">
    <inertial>
      <origin xyz="${at}"/>
      <mass value="${kg}"/>
      <inertia ixx="${kg*(y*y + z*z)/12}" iyy="${kg*(x*x + z*z)/12}" izz="${kg*(x*x + y*y)/12}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <!-- A shape is drawn if it has a colour, and collides if it is solid. -->
  <xacro:macro name="shape" params="name at rpy colour solid *geometry">
    <xacro:if value="${colour != 'none'}">
      <visual name="drawn_${name}">
        <origin xyz="${at}" rpy="${rpy}"/>
        <geometry><xacro:insert_block name="geometry"/></geometry>
        <material name="${colour}"/>
      </visual>
    </xacro:if>
    <xacro:if value="${solid}">
      <collision name="${name}">
        <origin xyz="${at}" rpy="${rpy}"/>
        <geometry><xacro:insert_block name="geometry"/></geometry>
      </collision>
    </xacro:if>
  </xacro:macro>

  <xacro:macro name="block" params="name size at:='0 0 0' colour:=none solid:=false">
    <xacro:shape name="${name}" at="${at}" rpy="0 0 0" colour="${colour}" solid="${solid}">
      <box size="${size}"/>
    </xacro:shape>
  </xacro:macro>

  <xacro:macro name="drum" params="name radius length axis:=z at:='0 0 0' colour:=none solid:=false">
    <xacro:shape name="${name}" at="${at}" rpy="${along[axis]}" colour="${colour}" solid="${solid}">
      <cylinder radius="${radius}" length="${length}"/>
    </xacro:shape>
  </xacro:macro>

  <xacro:macro name="ball" params="name radius at:='0 0 0' colour:=none solid:=false">
    <xacro:shape name="${name}" at="${at}" rpy="0 0 0" colour="${colour}" solid="${solid}">
      <sphere radius="${radius}"/>
    </xacro:shape>
  </xacro:macro>
</robot>
