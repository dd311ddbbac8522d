"""Extracting, grouping and averaging patches, and cutting images into tiles."""
