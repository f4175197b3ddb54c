"""Fixed-length descriptions of an aligned face."""
