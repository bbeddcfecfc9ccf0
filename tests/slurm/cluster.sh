#!/bin/bash
# cluster.sh COMMAND...: runs the command beside a Slurm cluster of one node, on loopback.
# It must be the first process of new network and process namespaces, as in slurm.mk.
set -eu
[ $$ -eq 1 ] || { echo "cluster.sh: run me by make check-slurm" >&2; exit 2; }

state=$(mktemp -d)
trap 'kill $(jobs -p); wait; rm -rf "$state"' EXIT
chmod 755 "$state"

# Slurm's address lookups ignore an interface that has only 127.0.0.1.
ip link set lo up
ip address add 127.0.0.2/8 dev lo

export SLURM_CONF=$state/slurm.conf
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthInfo=socket=$state/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MaxArraySize=3
MailProg=/bin/true
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=node Default=YES
END

await() {
    for _ in $(seq 100); do
        "$@" && return
        sleep 0.3
    done
    tail "$state"/*.log >&2
    return 1
}

node_is_idle() {
    [ "$(sinfo --noheader --format=%t)" = idle ]
}

mungekey --create --keyfile="$state/munge.key"
munged --foreground --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munged.pid" --seed-file="$state/munge.seed" &> "$state/munged.log" &
await test -S "$state/munge.socket"
slurmctld -D &> "$state/slurmctld.log" &
slurmd -D -N node &> "$state/slurmd.log" &
await node_is_idle
"$@"
