"""`vap-export engine`, which runs on the board and needs neither torch nor ONNX Runtime."""

import argparse

from vap_edge.cli.options import Commands


def add_parser(commands: Commands) -> None:
    summary = "build and check a TensorRT engine, on the machine that will run it"
    parser = commands.add_parser("engine", help=summary, description=summary)
    parser.add_argument(
        "bundle", metavar="DIR", help="the folder or installed name of a bundle made with --target tensorrt"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.model.bundle import load_bundle
    from vap_edge_export.tensorrt.install import install_engine

    bundle = load_bundle(args.bundle)
    record = install_engine(bundle)
    print(f"Installed an engine in {bundle.folder} for {record.platform}. Drift from torch: {record.drift}")
