<?xml version="1.0" encoding="UTF-8"?>
<!-- A reply to a client that has gone would hold a control loop for 100 ms. This makes it 0.2 ms. -->
<profiles xmlns="http://www.eprosima.com">
  <data_writer profile_name="service">
    <qos>
      <reliability>
        <kind>RELIABLE</kind>
        <max_blocking_time><sec>0</sec><nanosec>200000</nanosec></max_blocking_time>
      </reliability>
    </qos>
  </data_writer>
</profiles>
