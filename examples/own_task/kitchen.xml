<!-- A table with a mug and a tray, in front of the test stand. -->
<mujoco model="kitchen">
  <!-- Without these iterations, a mug creeps out of the fingers. -->
  <option noslip_iterations="3"/>
  <worldbody>
    <camera name="video" pos="1.3 -0.9 1.7" xyaxes="0.55 0.84 0 -0.36 0.24 0.9"/>
    <body name="table" pos="0.5 -0.2 1.1">
      <geom type="box" pos="0 0 -0.01" size="0.25 0.45 0.01" rgba="0.72 0.58 0.4 1"/>
      <geom type="cylinder" pos="0.1 0 -0.56" size="0.03 0.54" rgba="0.6 0.6 0.6 1"/>
    </body>
    <body name="tray" pos="0.42 -0.1 1.105">
      <geom type="box" size="0.09 0.09 0.005" rgba="0.1 0.3 0.8 1"/>
    </body>
    <body name="mug" pos="0.42 -0.38 1.135">
      <freejoint/>
      <geom type="cylinder" size="0.028 0.035" mass="0.2" rgba="0.85 0.1 0.1 1"/>
      <geom type="box" pos="0 0.036 0" size="0.004 0.01 0.02" mass="0.01" rgba="0.85 0.1 0.1 1"/>
    </body>
  </worldbody>
</mujoco>
