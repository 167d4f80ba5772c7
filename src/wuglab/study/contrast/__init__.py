"""Studies of a contrast between two levels, such as number, with or without new words."""
