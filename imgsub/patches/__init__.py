"""Extracting, matching and averaging patches; their dictionaries; pyramids and tiles."""
