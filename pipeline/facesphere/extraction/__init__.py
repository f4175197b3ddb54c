"""From a source to features.zarr, computing only what the study does not hold yet."""
