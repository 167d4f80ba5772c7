"""Scores for tables of stimuli: by item, token, word and region, for pairs, and for suites."""
