#!/usr/bin/env bash
# make-keys.sh FOLDER: one key and certificate, which every member of a cluster holds and trusts.
set -euo pipefail
umask 077
mkdir "${1:?give a new folder for the keys}"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
    -pkeyopt ec_param_enc:named_curve -nodes -days 365 \
    -subj /CN=facesphere -addext keyUsage=digitalSignature,keyCertSign \
    -keyout "$1/key.pem" -out "$1/cert.pem"
