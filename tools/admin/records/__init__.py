"""Reading the store as `log` and `show` do, across every feature."""
