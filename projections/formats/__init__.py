"""One module per transcript format."""
