"""What a transcript says about the turn. Nothing here logs or stores what anybody said."""
