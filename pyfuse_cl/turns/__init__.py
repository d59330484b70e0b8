"""Repeats the launches of a loop's turn on large arrays, with no Python but for its scalars.

docs/architecture.md follows one from its source to its batches.
"""
