"""Find a person in a run, from photos or from a sighting."""
