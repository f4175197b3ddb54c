#!/usr/bin/env bash
# A run with scans and study in an S3-compatible server on loopback.
# Needs SeaweedFS's `weed` (conda-forge: seaweedfs).
source "$(dirname "$0")/../common.sh"
stop_signal=KILL # it takes long to stop politely, and its data is thrown away
port=$(free_port)
unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3
export AWS_ENDPOINT_URL=http://127.0.0.1:$port AWS_EC2_METADATA_DISABLED=true
export FSSPEC_S3_ENDPOINT_URL=$AWS_ENDPOINT_URL AWS_DEFAULT_REGION=us-east-1 NO_PROXY=127.0.0.1
export AWS_ACCESS_KEY_ID=check AWS_SECRET_ACCESS_KEY=$RANDOM$RANDOM$RANDOM

cat >"$work/s3.json" <<END
{"identities": [{"name": "check", "actions": ["Admin", "Read", "Write", "List"], "credentials":
  [{"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]}]}
END
ports=("-s3.port=$port" "-s3.port.grpc=$(free_port)" -s3.port.iceberg=0)
for part in master volume filer; do
    ports+=("-$part.port=$(free_port)" "-$part.port.grpc=$(free_port)")
done
mkdir "$work/data"
background weed weed server -dir="$work/data" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.volumeSizeLimitMB=200 -volume.max=30 \
    -filer.localSocket="$work/filer.socket" -s3.localSocket="$work/s3.socket" \
    -s3 -s3.ip.bind=127.0.0.1 -s3.config="$work/s3.json" "${ports[@]}"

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
