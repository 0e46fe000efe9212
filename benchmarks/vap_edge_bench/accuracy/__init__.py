"""How right the decisions are."""
