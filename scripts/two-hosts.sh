#!/usr/bin/env bash
# Runs a command with $MPIRUN set to launch Open MPI across two hosts, and with $TWO_HOSTS_LINK set
# to a program that takes the link between them `up` or `down`. A host has $RANKS_PER_HOST ranks, or 2.
#
# The hosts are network namespaces joined by a virtual cable, so this needs root.
set -euo pipefail

a=halo$$a
b=halo$$b
ranks=${RANKS_PER_HOST:-2}
folder=$(mktemp -d)

clean_up() {
    for host in $a $b; do
        ip netns pids "$host" 2>/dev/null | xargs -r kill -KILL 2>/dev/null || true
        ip netns delete "$host" 2>/dev/null || true
        rm -rf "/etc/netns/$host" 2>/dev/null || true
    done
    cat "$folder/log" >&2 2>/dev/null || true
    rm -rf "$folder"
}
trap clean_up EXIT

if ! { ip netns add $a && ip netns add $b &&
    ip link add cable netns $a type veth peer name cable netns $b &&
    ip netns exec $a unshare --uts true; }; then
    echo "cannot make network namespaces; run this as root, outside an unprivileged container" >&2
    exit 1
fi

number=1
for host in $a $b; do
    ip -n "$host" address add 192.0.2.$((number++))/24 dev cable
    ip -n "$host" link set cable up
    ip -n "$host" link set lo up
    mkdir -p "/etc/netns/$host"
    printf '127.0.0.1 localhost\n192.0.2.1 %s\n192.0.2.2 %s\n' $a $b >"/etc/netns/$host/hosts"
done

cat >"$folder/on" <<'END'
#!/bin/sh
# on HOST COMMAND...
exec ip netns exec "$1" unshare --uts sh -c 'hostname "$0" && exec "$@"' "$@"
END
cat >"$folder/agent" <<END
#!/bin/sh
host=\$1
shift
# As with ssh, the other host does not hold the launcher's own output open.
exec "$folder/on" "\$host" sh -c "\$*" >>"$folder/log" 2>&1
END
# The hosts share their cores without knowing it, so waiting ranks must be told to yield.
cat >"$folder/mpirun" <<END
#!/bin/sh
exec "$folder/on" $a ${MPIRUN:-mpirun} --host $a:$ranks,$b:$ranks --bind-to none --mca plm_rsh_agent "$folder/agent" \\
    --mca mpi_yield_when_idle 1 "\$@"
END
cat >"$folder/link" <<END
#!/bin/sh
exec ip -n $b link set cable "\$1"
END
chmod +x "$folder"/*

# Open MPI 4 makes windows over TCP only with this list; version 5 has no pt2pt, and needs none.
if ${MPIRUN:-mpirun} --version | grep -q ') 4\.'; then
    export OMPI_MCA_osc=sm,pt2pt
fi
MPIRUN=$folder/mpirun TWO_HOSTS_LINK=$folder/link "$@"
