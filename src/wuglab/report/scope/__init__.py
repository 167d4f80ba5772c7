"""The report of a scope study."""
