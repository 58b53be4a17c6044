"""The cheap half: tracklets in, people out."""
