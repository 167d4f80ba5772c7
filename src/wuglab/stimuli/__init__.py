"""Text, tables and pictures, before any model sees them."""
