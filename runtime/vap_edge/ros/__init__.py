"""`vap-edge ros`: a client of the service that is a ROS 2 node. Only `node` and `process` import ROS."""
