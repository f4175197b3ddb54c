# Sourced by the check scripts: a private folder, and processes that end with the script.
set -euo pipefail
deploy=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
started=()

finish() {
    local status=$?
    if ((status)); then tail -n 15 "$work"/*.log >&2 || true; fi
    for ((i = ${#started[@]} - 1; i >= 0; i--)); do
        kill "-${stop_signal:-TERM}" "${started[i]}" 2>/dev/null || true
        wait "${started[i]}" 2>/dev/null || true
    done
    rm -rf "$work"
}
trap finish EXIT

# background NAME COMMAND...
background() {
    "${@:2}" >"$work/$1.log" 2>&1 &
    started+=($!)
}

# Repeats a command until it succeeds, for a minute at most.
await() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then echo "Timed out: $*" >&2 && return 1; fi
        sleep 0.3
    done
}

free_port() {
    python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}
