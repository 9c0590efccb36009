"""A walk through the product, on bundled transcripts in a throw-away home."""
