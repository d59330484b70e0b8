"""Helpers of several chapters. They import no chapter."""
