#!/usr/bin/env bash
# A run on a separately started scheduler and two workers, over TLS. Needs openssl.
source "$(dirname "$0")/../common.sh"
here=$deploy/hosts address=127.0.0.1:$(free_port)

python "$deploy/compare.py" prepare "$work"
"$here/make-keys.sh" "$work/keys" 2>/dev/null
"$here/make-keys.sh" "$work/other-keys" 2>/dev/null
background scheduler "$here/node.sh" "$work/keys" scheduler "$address" \
    --dashboard-address 127.0.0.1:0
background workers "$here/node.sh" "$work/keys" worker "$address" --nworkers 2 --host 127.0.0.1
two_workers() { (($(grep -c "Registered to" "$work/workers.log") == 2)); }
await two_workers

run=(facesphere run "$work/scans/manifest.csv" --scheduler "tls://$address" --out)
"$here/with-keys.sh" "$work/keys" "${run[@]}" "$work/study"
python "$deploy/compare.py" check "$work" "$work/study"

trusting=(env "DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$work/keys/cert.pem")
if "$here/with-keys.sh" "$work/other-keys" "${trusting[@]}" "${run[@]}" "$work/other" \
    2>"$work/other.log"; then
    echo "A client with other keys was let in." >&2 && exit 1
fi
grep "Cannot join the scheduler" "$work/other.log"
echo "Passed: a client with other keys is turned away."
