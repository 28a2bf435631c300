#!/usr/bin/env bash
# Runs a command beside a real Slurm of four nodes, all of which are this machine.
#
# The daemons live in a network namespace and a temporary folder of their own, so they cannot meet
# a Slurm that is already here. That needs root.
set -euo pipefail

if [[ -z ${INSIDE_SLURM_NAMESPACE:-} ]]; then
    if ! unshare --net true; then
        echo "cannot make a network namespace; run this as root, outside an unprivileged container" >&2
        exit 1
    fi
    INSIDE_SLURM_NAMESPACE=1 exec unshare --net "$0" "$@"
fi

# Name lookups and Open MPI both want an address besides the loopback one.
address=192.0.2.1
ip link set lo up
ip link add cable type veth peer name loose-end
ip address add $address/24 dev cable
ip link set cable up
ip link set loose-end up

folder=$(mktemp -d)
chmod 755 "$folder"
daemons=()
export SLURM_CONF=$folder/slurm.conf

clean_up() {
    timeout 20 scancel --user root 2>/dev/null || true
    for _ in {1..20}; do
        [[ -n $(timeout 5 squeue --noheader 2>/dev/null) ]] || break
        sleep 0.5
    done
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$folder"
}
trap clean_up EXIT

cat >"$SLURM_CONF" <<END
ClusterName=halospec
SlurmctldHost=$(hostname -s)($address)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
SlurmdSpoolDir=$folder/%n
TmpFS=$folder/%n
MpiDefault=pmix
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=node[1-4] NodeHostname=$(hostname -s) NodeAddr=$address Port=[17001-17004] CPUs=2
PartitionName=all Nodes=ALL Default=YES
END

start() {
    "$@" >>"$folder/log" 2>&1 &
    daemons+=($!)
}

mungekey --create --keyfile "$folder/munge.key"
start munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed"
for _ in {1..50}; do
    [[ -S $folder/munge.socket ]] || sleep 0.1
done
mkdir "$folder"/{state,node{1..4}}
start slurmctld -D -c
for node in node{1..4}; do
    start slurmd -D -N "$node"
done

until [[ $(sinfo --noheader --states idle --format %D 2>/dev/null) == 4 ]]; do
    if ((SECONDS > 90)); then
        cat "$folder/log" >&2
        echo "Slurm's nodes did not come up" >&2
        exit 1
    fi
    sleep 0.5
done

# The nodes share their cores without knowing it, so waiting ranks must be told to yield.
OMPI_MCA_mpi_yield_when_idle=1 "$@"
