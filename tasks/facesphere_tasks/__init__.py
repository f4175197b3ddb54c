"""The numerics of facesphere: arrays in, arrays out."""
