"""What every other package shares: records, errors, geometry and times."""
