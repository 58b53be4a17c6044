"""The cheap half: tracklets, site knowledge and decisions in, people out. It never sees the store."""
