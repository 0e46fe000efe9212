import pytest
import torch

from tests.support.checkpoints import load_case
from vap_edge_export.exporter import export

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """The bundle of a parity case, exported once."""
    root = tmp_path_factory.mktemp("imported")

    def bundle(case):
        if not (root / case).exists():
            export(load_case(case, root), root / case)
        return root / case

    return bundle
