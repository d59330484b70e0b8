"""Lifts a hot Python loop from its source into one kernel.

Only `hooks` and `sites` are loaded until a loop is hot.
"""
