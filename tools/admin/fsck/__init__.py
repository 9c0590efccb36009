"""Checking the store, and healing it."""
