"""CausalGym: interpretability methods compared on linguistic tasks."""
