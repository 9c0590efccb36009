"""Erasure, the one way in which bytes leave the store."""
