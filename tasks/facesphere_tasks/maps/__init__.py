"""Surfaces sampled on regular grids: the range image and the spherical depth map."""
