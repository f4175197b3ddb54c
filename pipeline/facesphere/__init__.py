"""3D face recognition from a folder of scans to a report."""
