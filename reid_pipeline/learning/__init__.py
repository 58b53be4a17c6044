"""From a run to training data, to weights adapted to its site, and back into its gallery."""
