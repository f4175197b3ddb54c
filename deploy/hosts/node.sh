#!/usr/bin/env bash
# node.sh KEYS scheduler HOST:PORT [OPTION...]: the scheduler, listening at that address.
# node.sh KEYS worker HOST:PORT [OPTION...]: a worker for each core, joining that scheduler.
# Dask's web pages have no login, so they stay on loopback.
set -euo pipefail
with_keys=("$(dirname "$0")/with-keys.sh" "${1:?}")
case ${2:-} in
scheduler)
    exec "${with_keys[@]}" dask scheduler --host "tls://${3:?}" \
        --dashboard-address 127.0.0.1:8787 "${@:4}"
    ;;
worker)
    exec "${with_keys[@]}" dask worker "tls://${3:?}" --nworkers "$(nproc)" --nthreads 1 \
        --no-dashboard --dashboard-address 127.0.0.1:0 "${@:4}"
    ;;
*) echo "usage: node.sh KEYS scheduler|worker HOST:PORT [OPTION...]" >&2 && exit 2 ;;
esac
