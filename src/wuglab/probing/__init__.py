"""Directions and projections from activations that are already in hand."""
