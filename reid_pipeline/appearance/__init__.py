"""From embeddings to the odds that two looks show one person, for linking, search and the watch list."""
