"""Starts `vap-edge ros`. The service runs by itself, under systemd or as `vap-edge run`: see docs/ros.md.

ros2 launch firmware_configs/ros/vap_edge.launch.py namespace:=robot
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = [
    ("namespace", "", "The node's namespace"),
    ("socket", "", "The service's socket. Empty: this user's, else the system's"),
    ("frames", "false", "Whether ~/events carries frames too"),
    ("vap_edge", "vap-edge", "The vap-edge command, as a full path if it is not on the PATH"),
]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    # With no package, the executable is looked for on the PATH.
    node = Node(
        executable=LaunchConfiguration("vap_edge"),
        arguments=["ros"],
        name="vap_edge",
        namespace=LaunchConfiguration("namespace"),
        parameters=[
            {
                "socket": ParameterValue(LaunchConfiguration("socket"), value_type=str),
                "frames": ParameterValue(LaunchConfiguration("frames"), value_type=bool),
            }
        ],
        output="screen",
    )
    return LaunchDescription([*arguments, node])
