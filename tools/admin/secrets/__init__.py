"""Finding the secrets that the store holds."""
