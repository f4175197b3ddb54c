"""Templates of faces, and the scores between them."""
