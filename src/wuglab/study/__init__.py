"""From a study file to jobs, and from their results to a run folder."""
