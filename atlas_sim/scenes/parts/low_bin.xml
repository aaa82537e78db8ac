<!-- A red bin that slides out from under the bench. -->
<mujoco>
  <site name="low_bin_stance" size="0.01 0.01 0.01"/>
  <geom class="drawn" pos="0.415 0.185 0.81" size="0.145 0.145 0.01" rgba="0.62 0.64 0.67 1"/>
  <body name="low_bin" pos="0.38 0.185 0.84">
    <joint name="low_bin" type="slide" axis="-1 0 0" range="0 0.19" frictionloss="4" armature="1"/>
    <geom pos="0 0 -0.01" size="0.12 0.105 0.01" rgba="0.8 0.15 0.12 1"/>
    <geom pos="-0.125 0 0.045" size="0.005 0.105 0.045" rgba="0.8 0.15 0.12 1"/>
    <geom pos="0 -0.11 0.045" size="0.12 0.005 0.045" rgba="0.8 0.15 0.12 1"/>
    <geom pos="0.125 0 0.045" size="0.005 0.105 0.045" rgba="0.8 0.15 0.12 1"/>
    <geom pos="0 0.11 0.045" size="0.12 0.005 0.045" rgba="0.8 0.15 0.12 1"/>
    <geom pos="-0.18 0 0.12" size="0.015 0.085 0.02" rgba="0.55 0.2 0.75 1"/>
    <geom class="drawn" pos="-0.1575 -0.085 0.095" size="0.0375 0.005 0.015" rgba="0.8 0.15 0.12 1"/>
    <geom class="drawn" pos="-0.1575 0.085 0.095" size="0.0375 0.005 0.015" rgba="0.8 0.15 0.12 1"/>
    <site name="low_bin_inside" pos="0 0 0.045" size="0.12 0.105 0.045"/>
    <site name="handle" pos="-0.18 0 0.12" size="0.015 0.085 0.02"/>
  </body>
</mujoco>
