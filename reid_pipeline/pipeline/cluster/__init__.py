"""Observing on a Ray cluster. Workers run the stages; the driver, where `run` was started, alone writes."""
