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
    # SeaweedFS leaves sockets behind, and names them in its log.
    cat "$work"/*.log 2>/dev/null | grep -ao '/tmp/seaweedfs-[a-z0-9-]*\.sock' | xargs rm -f || true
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

# use_store URL: points S3 clients at it alone, with new keys. `weed` is then its server's command.
use_store() {
    unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3
    export AWS_ENDPOINT_URL=$1 FSSPEC_S3_ENDPOINT_URL=$1 AWS_EC2_METADATA_DISABLED=true
    export AWS_DEFAULT_REGION=us-east-1 NO_PROXY='*' no_proxy='*'
    export AWS_ACCESS_KEY_ID=check AWS_SECRET_ACCESS_KEY=$RANDOM$RANDOM$RANDOM
    cat >"$work/s3.json" <<END
{"identities": [{"name": "check", "actions": ["Admin", "Read", "Write", "List"], "credentials":
  [{"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]}]}
END
    mkdir "$work/data"
    weed=(weed server -dir="$work/data" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
        -master.volumeSizeLimitMB=200 -volume.max=30 -volume.preStopSeconds=0
        -filer.localSocket="$work/filer.socket" -s3.localSocket="$work/s3.socket"
        -s3 -s3.config="$work/s3.json" -s3.port="${1##*:}" -s3.port.iceberg=0)
}
