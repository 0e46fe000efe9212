"""Turn-taking in groups, with the single-port extended degree-of-overlap model (SPEDO).

Laskowski, Edlund and Heldner, "A single-port non-parametric model of turn-taking in multi-party
conversation", ICASSP 2011. docs/groups.md is the manual.
"""
