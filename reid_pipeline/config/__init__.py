"""What a user can set, and how a cameras file is read."""
