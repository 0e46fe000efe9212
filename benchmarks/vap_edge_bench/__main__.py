"""`python -m vap_edge_bench` is the `vap-bench` command."""

import sys

from vap_edge_bench.cli import main

sys.exit(main())
