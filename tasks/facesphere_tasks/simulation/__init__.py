"""A parametric head and a scanner to see it with: the demo's data and alignment's reference."""

from facesphere_tasks.simulation.scanner import simulate_scan

__all__ = ["simulate_scan"]
