"""The command line: one module per verb, each defining `command`."""
