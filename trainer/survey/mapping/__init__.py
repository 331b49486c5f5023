"""From footage to keyframes on a map, with each oyster found once."""
