"""The report of a contrast study."""
