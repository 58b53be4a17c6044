"""Score a run against labels."""
