"""Files on the Hugging Face hub."""

from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError

from vap_edge.errors import VapEdgeError
from vap_edge.model.bundle import sha256


class NotOnHubError(VapEdgeError):
    """The hub answered, and has no such file."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    pinned_sha256: str | None = None

    def __str__(self) -> str:
        return f"huggingface.co/{self.repository}/{self.name}"

    def _failure(self, error: Exception) -> VapEdgeError:
        answers = (each.response for each in (error, error.__cause__) if isinstance(each, HfHubHTTPError))
        status = next((answer.status_code for answer in answers if answer is not None), None)
        if status == HTTPStatus.NOT_FOUND:
            return NotOnHubError(f"{self} does not exist: check its name, or upgrade vap-edge")
        refused = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        remedy = "check its name, and that you may read it" if refused else "check the network and try again"
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        return VapEdgeError(f"could not download {self} ({cause}): {remedy}")

    def download(self) -> Path:
        try:
            path = Path(hf_hub_download(self.repository, self.name))
        except Exception as error:  # the hub's client passes on its HTTP library's errors
            raise self._failure(error) from error
        if self.pinned_sha256 and sha256(path) != self.pinned_sha256:
            raise VapEdgeError(
                f"{self} is not the file that this release was made for: delete {path.resolve()} and try "
                "again, "
                "or upgrade vap-edge"
            )
        return path
