"""Runs scripts and notebooks unchanged, by rewriting the code that the user wrote."""
