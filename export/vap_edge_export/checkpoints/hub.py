"""Files on the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

from vap_edge.errors import VapEdgeError
from vap_edge.model.bundle import sha256


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    pinned_sha256: str | None = None

    def __str__(self) -> str:
        return f"huggingface.co/{self.repository}/{self.name}"

    def download(self) -> Path:
        try:
            path = Path(hf_hub_download(self.repository, self.name))
        except Exception as error:  # the hub's client passes on its HTTP library's errors
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise VapEdgeError(
                f"could not download {self} ({cause}): check the network and try again"
            ) from error
        if self.pinned_sha256 and sha256(path) != self.pinned_sha256:
            raise VapEdgeError(
                f"{self} is not the file that this release was made for: delete {path.resolve()} and try "
                "again, "
                "or upgrade vap-edge"
            )
        return path
