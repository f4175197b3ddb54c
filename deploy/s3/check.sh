#!/usr/bin/env bash
# A run with scans and study in an S3-compatible server on loopback.
# Needs SeaweedFS's `weed` (conda-forge: seaweedfs).
source "$(dirname "$0")/../common.sh"
stop_signal=KILL # it takes long to stop politely, and its data is thrown away
use_store "http://127.0.0.1:$(free_port)"
ports=("-s3.port.grpc=$(free_port)")
for part in master volume filer; do
    ports+=("-$part.port=$(free_port)" "-$part.port.grpc=$(free_port)")
done
background weed "${weed[@]}" -s3.ip.bind=127.0.0.1 "${ports[@]}"

python "$deploy/compare.py" prepare "$work"
s3() { python -c "import sys, s3fs; s3 = s3fs.S3FileSystem(); $1" "${@:2}"; }
await s3 's3.makedirs("faces", exist_ok=True); s3.pipe("faces/ready", b"yes")'
s3 's3.put(sys.argv[1], "faces/scans", recursive=True)' "$work/scans"

source=s3://faces/scans/manifest.csv study=s3://faces/study
facesphere run $source --out $study
python "$deploy/compare.py" check "$work" $study
facesphere extract $source --out $study | grep "(0 read now)"
facesphere forget $study person002
s3 'assert not any(b"person002" in data for data in s3.cat(s3.find("faces/study")).values())'
facesphere extract $source --out $study | grep "Left out 3 scans"
if AWS_SECRET_ACCESS_KEY=wrong facesphere evaluate $study 2>"$work/wrong.log"; then exit 1; fi
grep "^Error: " "$work/wrong.log"
echo "Passed: a second run, forget, and a wrong key."
