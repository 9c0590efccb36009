"""Occurrence the secrets that the store holds."""
