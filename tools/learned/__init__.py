"""Learned memory: the operations on what agents concluded."""
