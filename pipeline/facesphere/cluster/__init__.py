"""Where the work runs: on processes started here, or on a cluster that the user has."""

from facesphere.cluster.cluster import Cluster, ClusterOptions

__all__ = ["Cluster", "ClusterOptions"]
