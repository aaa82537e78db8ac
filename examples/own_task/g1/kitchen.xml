<!-- A table with a mug and a tray, at the height of a G1's hands. -->
<mujoco model="kitchen">
  <option noslip_iterations="3"/>
  <worldbody>
    <camera name="video" pos="1.1 -0.6 1.35" xyaxes="0.5 0.87 0 -0.42 0.24 0.88"/>
    <body name="table" pos="0.55 0 0.8">
      <geom type="box" pos="0 0 -0.01" size="0.25 0.45 0.01" rgba="0.72 0.58 0.4 1"/>
      <geom type="cylinder" pos="0.1 0 -0.41" size="0.03 0.39" rgba="0.6 0.6 0.6 1"/>
    </body>
    <body name="tray" pos="0.38 0.03 0.805">
      <geom type="box" size="0.08 0.07 0.005" rgba="0.1 0.3 0.8 1"/>
    </body>
    <body name="mug" pos="0.38 -0.125 0.86">
      <freejoint/>
      <geom type="cylinder" size="0.03 0.06" mass="0.15" rgba="0.85 0.1 0.1 1"/>
      <geom type="box" pos="0 0.038 0" size="0.004 0.01 0.03" mass="0.01" rgba="0.85 0.1 0.1 1"/>
    </body>
  </worldbody>
</mujoco>
