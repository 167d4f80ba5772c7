"""The only code that calls a model or attaches a hook."""
