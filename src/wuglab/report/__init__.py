"""From a run folder to its derived tables, its figures and its page. No model is needed."""
