"""The quantifier-scope study."""
