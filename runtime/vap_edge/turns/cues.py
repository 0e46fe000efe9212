"""What the decisions ask of a projection, answered by whichever outputs the model has."""

from vap_edge.messages import Frame
from vap_edge.model.projector import Projection


def shift(projection: Projection | Frame) -> float | None:
    """The chance that the user is handing over the floor, or None where the model can't say."""
    if projection.p_next is not None:
        return projection.p_next[1]
    if projection.p_active_future is not None:
        return 1 - projection.p_active_future
    return None


def user_backchannel(projection: Projection) -> float:
    """The chance that what the user has started to say is only a backchannel."""
    return 0.0 if projection.p_backchannel is None else projection.p_backchannel[0]


def agent_backchannel(projection: Projection) -> float | None:
    """The chance that a listener would give a backchannel now, or None where the model can't say."""
    return None if projection.p_backchannel is None else projection.p_backchannel[1]
