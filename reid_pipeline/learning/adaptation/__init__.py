"""Adapt an embedder to a site, from a run of it and with no labels."""
