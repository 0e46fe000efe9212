import sys

from vap_edge_export.cli import main

sys.exit(main())
