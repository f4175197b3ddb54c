#!/usr/bin/env bash
# ssh-workers.sh KEYS HOST:PORT WORKER_HOST...: starts workers on each host, until Ctrl-C.
# This checkout, its Python environment and KEYS must be at the same paths on every host.
set -euo pipefail
node=$(cd "$(dirname "$0")" && pwd)/node.sh
command=$(printf '%q ' exec env "PATH=$PATH" "$node" "$(cd "${1:?}" && pwd)" worker "${2:?}")
trap 'kill $(jobs -p) 2>/dev/null' EXIT
for host in "${@:3}"; do
    # A terminal makes the workers end when the connection does.
    ssh -tt -o BatchMode=yes -- "$host" "$command" </dev/null &
done
wait
