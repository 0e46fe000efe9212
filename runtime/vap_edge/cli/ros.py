"""`vap-edge ros`: a ROS 2 node for a running service."""

import argparse
import signal
from collections.abc import Sequence

from vap_edge.cli.options import Commands, add_socket_option
from vap_edge.errors import VapEdgeError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def add_parser(commands: Commands) -> None:
    summary = "publish a service's decisions on ROS 2 topics, and pass requests back"
    parser = commands.add_parser("ros", help=summary, description=summary)
    add_socket_option(parser)
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        default=[],
        help="ROS's own options, such as -r __ns:=/robot, up to the end or to --",
    )
    parser.set_defaults(run=run)


def with_ros_args_last(argv: Sequence[str]) -> Sequence[str]:
    """ROS's options run from each `--ros-args` to a `--`, which argparse can't be taught."""
    if not argv or argv[0] != "ros":
        return argv
    ours: list[str] = []
    theirs: list[str] = []
    into = ours
    for argument in argv:
        if argument == "--ros-args":
            into = theirs
        elif argument == "--":
            into = ours
        else:
            into.append(argument)
    return [*ours, "--ros-args", *theirs]


def run(args: argparse.Namespace) -> None:
    # Held back until the node can stop in good order. The threads that ROS starts inherit this.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        from vap_edge.ros.process import run_node
    except ImportError as error:
        cause = str(error).partition("\n")[0]
        raise VapEdgeError(
            f"ROS 2's rclpy and standard messages can't be loaded ({cause}): run `source "
            "/opt/ros/DISTRO/setup.bash` first, and make vap-edge's environment with /usr/bin/python3"
        ) from error
    run_node(args.socket, args.ros_args, _STOP_SIGNALS)
