"""The read-only viewer: server-rendered pages over the operations that every other face calls."""
