#!/usr/bin/env bash
# Run a command beside a one-node Slurm cluster on loopback, and stop the cluster when it ends.
#
#     apt-get install slurmctld slurmd slurm-client munge
#     sudo scripts/local_slurm.sh wuglab run gender --slurm
#
# Everything lives in a temporary folder, with its own key and ports, so a real cluster's set-up is not touched.
set -euo pipefail
[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "slurmd needs root." >&2; exit 2; }

state=$(mktemp -d)
chmod 755 "$state"
daemons=()
stop() {
    scancel --me 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$state"
}
export SLURM_CONF=$state/slurm.conf WUGLAB_TEST_SLURM=1
trap stop EXIT

port=$((20000 + RANDOM % 10000))
mkdir "$state/controller" "$state/node"
cat > "$SLURM_CONF" <<EOF
ClusterName=wuglab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=local Nodes=localhost Default=YES MaxTime=INFINITE State=UP
EOF

mungekey --create --keyfile="$state/munge.key"
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" &> "$state/munge.log" &
daemons+=($!)
for _ in $(seq 50); do [ -S "$state/munge.socket" ] || sleep 0.1; done
slurmctld -D &> "$state/slurmctld.log" &
daemons+=($!)
slurmd -D -N localhost &> "$state/slurmd.log" &
daemons+=($!)

for _ in $(seq 30); do
    if [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; then
        "$@"
        exit
    fi
    sleep 1
done
tail "$state"/*.log >&2
echo "The cluster did not start." >&2
exit 1
