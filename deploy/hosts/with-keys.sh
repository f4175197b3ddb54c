#!/usr/bin/env bash
# with-keys.sh KEYS COMMAND...: runs a scheduler, a worker or a client that speaks only mutual TLS.
set -euo pipefail
keys=$(cd "${1:?give the folder of the keys, then a command}" && pwd)
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME=tls
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$keys/cert.pem
for role in SCHEDULER WORKER CLIENT; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$keys/cert.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$keys/key.pem"
done
# With Dask's own value, glibc gives each scan's memory back and has to fetch it again.
export MALLOC_TRIM_THRESHOLD_=134217728 MALLOC_MMAP_THRESHOLD_=33554432
exec "${@:2}"
