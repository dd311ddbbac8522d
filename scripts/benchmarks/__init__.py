"""The suites of scripts/benchmark.py. Each yields rows of its table."""
