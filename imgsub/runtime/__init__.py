"""Compilation, threads, progress and argument checks."""
