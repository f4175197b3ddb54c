"""`facesphere run` on SLURM jobs, over TLS with keys that last for the one run."""

import argparse
import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

import facesphere
from facesphere.processes import ALLOCATOR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a folder of scans, or a manifest CSV")
    parser.add_argument("--out", required=True, help="a study, or a new folder for one")
    parser.add_argument("--paper", action="store_true", help="add the tables of both papers")
    parser.add_argument("--settings", help="a TOML file")
    parser.add_argument("--jobs", type=int, default=4, help="how many jobs to submit")
    parser.add_argument("--cores", type=int, default=8, help="cores, and so workers, in each job")
    parser.add_argument("--gb", type=float, default=2, help="gigabytes of memory for each core")
    parser.add_argument("--walltime", default="02:00:00", help="each job's time limit")
    parser.add_argument("--partition", help="the partition to submit to")
    parser.add_argument("--account", help="the account to charge")
    parser.add_argument("--interface", help="the network that the nodes share, such as ib0")
    parser.add_argument("--own-interface", help="this host's name for that network, if it differs")
    parser.add_argument(
        "--shared", default=Path.home(), help="a folder that all nodes see, for keys and job logs"
    )
    options = parser.parse_args()
    private = Path(options.shared, "facesphere-jobs").resolve()
    private.mkdir(mode=0o700, exist_ok=True)
    with (
        SLURMCluster(
            job_name="facesphere",
            queue=options.partition,
            account=options.account,
            walltime=options.walltime,
            cores=options.cores,
            processes=options.cores,
            memory=f"{options.gb * options.cores}GB",
            interface=options.interface,
            death_timeout=300,  # many workers load slowly from one shared disk
            security=True,
            shared_temp_directory=str(private),
            log_directory=str(private),
            # Dask's web pages have no login.
            scheduler_options={
                "dashboard_address": "127.0.0.1:0",
                "interface": options.own_interface or options.interface,
            },
            worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
            job_script_prologue=[f"export {name}={value}" for name, value in ALLOCATOR.items()],
        ) as cluster,
        Client(cluster),
    ):
        cluster.scale(jobs=options.jobs)
        source, out = options.source, options.out
        print(facesphere.run(source, out, paper=options.paper, settings=options.settings))


if __name__ == "__main__":
    try:
        main()
    except facesphere.FacesphereError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
