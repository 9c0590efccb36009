"""Erasing text from the store for good."""
