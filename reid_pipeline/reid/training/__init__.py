"""The one trainer, and what it is given: a config, batches and an objective."""
