#!/usr/bin/env bash
# A run across five hosts, over TLS, through a lost worker, lost packets and a stopped store.
# The hosts are network namespaces with no route out, and all that it starts ends with it.
# Needs root, openssl, Debian's iproute2 and nftables, and SeaweedFS's `weed` (conda-forge).
if [[ ${1:-} != inside ]]; then
    exec timeout --foreground -s KILL 1800 \
        unshare --net --mount --pid --mount-proc --kill-child "$0" inside
fi
source "$(dirname "$0")/../common.sh"

mount -t tmpfs tmpfs /run # for the namespaces' names
echo "127.0.0.1 localhost $(hostname)" >"$work/hosts"
ip link set lo up
ip link add switch up type bridge
ip address add 10.77.0.254/24 dev switch
number=0
for host in store head one two client; do
    number=$((number + 1))
    echo "10.77.0.$number $host" >>"$work/hosts"
    ip netns add $host
    ip link add "to-$host" up master switch type veth peer name cluster netns $host
    ip -n $host -batch - <<END
link set lo up
address add 10.77.0.$number/24 dev cluster
link set cluster up
link add public up type bridge
address add 10.78.0.$number/24 dev public
END
done
mount --bind "$work/hosts" /etc/hosts

"$deploy/hosts/make-keys.sh" "$work/keys" 2>/dev/null
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=store \
    -addext subjectAltName=DNS:store -keyout "$work/store.key" -out "$work/store.pem" 2>/dev/null
export AWS_CA_BUNDLE=$work/store.pem
use_store https://store:8333

python "$deploy/compare.py" prepare "$work"
"$deploy/hosts/with-keys.sh" "$work/keys" python "$deploy/network/faults.py" "$work" \
    "${weed[@]}" -s3.ip.bind=10.77.0.1 -s3.key.file="$work/store.key" -s3.cert.file="$work/store.pem"
