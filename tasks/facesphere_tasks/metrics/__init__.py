"""Recognition figures from scores. Higher scores are more alike, and NaN is no score."""
