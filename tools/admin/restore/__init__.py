"""Putting an archived conversation back where its client will find it."""
