"""Playing an agent's replies."""

from vap_edge.loudspeaker.loudspeaker import Loudspeaker
from vap_edge.loudspeaker.reply import Reply

__all__ = ["Loudspeaker", "Reply"]
