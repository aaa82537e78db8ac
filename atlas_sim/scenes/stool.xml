<!-- A stool of 2 kg on a table. It has a round seat, one column, and a cross for a foot. -->
<mujoco model="stool">
  <include file="parts/defaults.xml"/>
  <worldbody>
    <body name="table" pos="0.5 -0.1 1.12">
      <geom pos="0 0 -0.01" size="0.3 0.45 0.01" rgba="0.72 0.58 0.4 1"/>
      <geom class="drawn" pos="-0.24 -0.43 -0.575" size="0.01 0.01 0.545" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="-0.24 0.43 -0.575" size="0.01 0.01 0.545" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="0.26 -0.43 -0.575" size="0.01 0.01 0.545" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="0.26 0.43 -0.575" size="0.01 0.01 0.545" rgba="0.62 0.64 0.67 1"/>
      <site name="table_top" pos="0 0 0.18" size="0.3 0.45 0.18"/>
    </body>
    <body name="stool" pos="0.46 -0.12 1.3">
      <freejoint name="stool"/>
      <geom type="cylinder" pos="0 0 0.165" size="0.13 0.015" mass="0.8" rgba="0.8 0.15 0.12 1"/>
      <geom type="capsule" size="0.02 0.155" mass="0.4" rgba="0.95 0.78 0.1 1"/>
      <geom pos="0 0 -0.17" size="0.14 0.02 0.01" mass="0.4" rgba="0.1 0.28 0.8 1"/>
      <geom pos="0 0 -0.17" size="0.02 0.14 0.01" mass="0.4" rgba="0.1 0.28 0.8 1"/>
    </body>
  </worldbody>
</mujoco>
