#!/usr/bin/env bash
# node.sh KEYS scheduler HOST:PORT [OPTION...]: the scheduler, listening at that address.
# node.sh KEYS worker HOST:PORT [OPTION...]: a worker for each core that memory allows, for that scheduler.
# Dask's web pages have no login, so they stay on loopback.
set -euo pipefail
with_keys=("$(dirname "$0")/with-keys.sh" "${1:?}")
case ${2:-} in
scheduler)
    exec "${with_keys[@]}" dask scheduler --host "tls://${3:?}" \
        --dashboard-address 127.0.0.1:8787 "${@:4}"
    ;;
worker)
    workers=$(python -c 'from facesphere.cluster.local import most_workers; print(most_workers())')
    options=("${@:4}")
    if [[ ! " ${*:4}" =~ \ --(host|interface|listen-address) ]]; then
        # Dask would listen on every interface. This is the one that leads to the scheduler.
        route='import sys, distributed.utils as u; print(u.get_ip(sys.argv[1]))'
        options+=(--host "$(python -c "$route" "${3%:*}")")
    fi
    # A worker that loses its scheduler ends, nanny and all, so it is started again. That stops
    # when the scheduler has been away for five minutes.
    trap 'kill $! 2>/dev/null; wait; exit' INT TERM HUP
    while true; do
        "${with_keys[@]}" dask worker "tls://${3:?}" --nworkers "$workers" --nthreads 1 \
            --memory-limit 2GB --death-timeout 300 \
            --no-dashboard --dashboard-address 127.0.0.1:0 "${options[@]}" &
        wait $!
        sleep 1
    done
    ;;
*) echo "usage: node.sh KEYS scheduler|worker HOST:PORT [OPTION...]" >&2 && exit 2 ;;
esac
