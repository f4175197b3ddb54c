#!/usr/bin/env bash
# A run on a one-node SLURM that this script starts, in a network namespace with only loopback.
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
if [[ ${1:-} != inside ]]; then exec unshare --net --uts "$0" inside; fi
source "$(dirname "$0")/../common.sh"
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with no second address, SLURM's look-ups find no IPv4
hostname localhost

export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=check
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=check Nodes=localhost Default=YES
END
mkdir "$work/state" "$work/spool"
mungekey --keyfile "$work/munge.key"
background munge munged --foreground --force --key-file "$work/munge.key" \
    --socket "$work/munge.socket" --pid-file "$work/munge.pid" --seed-file "$work/munge.seed"
await test -S "$work/munge.socket"
background slurmctld slurmctld -D
background slurmd slurmd -D
is_idle() { [[ $(sinfo --noheader --format %T) == idle ]]; }
await is_idle

python "$deploy/compare.py" prepare "$work"
timeout 300 python "$deploy/slurm/run.py" "$work/scans/manifest.csv" --out "$work/study" \
    --jobs 2 --cores 1 --interface lo --shared "$work"
await is_idle
grep -h "Start worker at: *tls://" "$work"/facesphere-jobs/*
if ls -A "$work/facesphere-jobs" | grep "\.key\."; then exit 1; fi
python "$deploy/compare.py" check "$work" "$work/study"
