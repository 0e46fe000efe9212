"""`python -m vap_edge` is the `vap-edge` command."""

import sys

from vap_edge.cli import main

sys.exit(main())
