<!-- A blue bin with an open lid and a part. -->
<mujoco>
  <site name="blue_bin_stance" size="0.01 0.01 0.01"/>
  <body name="blue_bin" pos="0.43 0.48 1.11">
    <geom pos="0 0 -0.01" size="0.23 0.22 0.01" rgba="0.1 0.28 0.8 1"/>
    <geom pos="-0.235 0 0.0225" size="0.005 0.22 0.0225" rgba="0.1 0.28 0.8 1"/>
    <geom pos="0 -0.225 0.0225" size="0.23 0.005 0.0225" rgba="0.1 0.28 0.8 1"/>
    <geom pos="0.235 0 0.0225" size="0.005 0.22 0.0225" rgba="0.1 0.28 0.8 1"/>
    <geom pos="0 0.225 0.0225" size="0.23 0.005 0.0225" rgba="0.1 0.28 0.8 1"/>
    <geom class="drawn" pos="-0.17 -0.2 -0.56" size="0.01 0.01 0.55" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="-0.17 0.2 -0.56" size="0.01 0.01 0.55" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.19 -0.2 -0.56" size="0.01 0.01 0.55" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.19 0.2 -0.56" size="0.01 0.01 0.55" rgba="0.62 0.64 0.67 1"/>
  </body>
  <!-- The spring opens the lid by itself from about 45 degrees. A soft stop would let it through the rim. -->
  <body name="lid" pos="0.67 0.48 1.162" euler="0 1.75 0">
    <joint name="lid" axis="0 1 0" ref="1.75" range="0 1.75" springref="20" stiffness="0.0375" damping="0.2" solreflimit="0.005 1"/>
    <geom pos="-0.27 0 0.001" size="0.27 0.22 0.005" mass="0.4" rgba="0.45 0.62 0.95 1"/>
  </body>
  <body name="part" pos="0.41 0.48 1.13" euler="0 0 0.3">
    <freejoint name="part"/>
    <geom size="0.02 0.04 0.02" mass="0.25" rgba="1 0.45 0.05 1"/>
  </body>
</mujoco>
