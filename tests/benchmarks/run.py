"""Every benchmark in turn, each in its own process. Run it on an otherwise idle machine.

    pip install ".[benchmark]"
    python tests/benchmarks/run.py [FOLDER]

FOLDER holds PLY scans in millimetres, a folder a person. Without one, scans are simulated.
"""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = {
    "scan": sys.argv[1:],
    "evaluation": [],
    "readers": [],
    "extract": sys.argv[1:],
    "commands": [],
}

if __name__ == "__main__":
    failed = []
    for name, arguments in BENCHMARKS.items():
        print(f"\n== {name} ==", flush=True)
        script = Path(__file__).with_name(f"bench_{name}.py")
        if subprocess.run([sys.executable, script, *arguments], check=False).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
