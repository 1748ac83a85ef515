#!/usr/bin/env bash
# The part of run.sh that happens inside the namespaces.
set -euo pipefail
[ $$ = 1 ] || { echo "Start this with 'make test-cluster'." >&2; exit 1; }
scratch=$1
here=$(cd "$(dirname "$0")" && pwd)
repository=$(cd "$here/../../.." && pwd)

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, glibc resolves no name for SLURM
mkdir "$scratch"/{etc,state,spool,local,slurm}
chmod 755 "$scratch"
mount --bind "$scratch/etc" /etc/slurm  # jobs do not inherit SLURM_CONF

cat >/etc/slurm/slurm.conf <<CONF
ClusterName=ptde-test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
SlurmctldLogFile=$scratch/slurmctld.log
SlurmdLogFile=$scratch/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=86400
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=test Nodes=localhost Default=YES State=UP
CONF

mungekey --create --keyfile "$scratch/munge.key"
munged --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
  --pid-file "$scratch/munge.pid" --log-file "$scratch/munge.log" --seed-file "$scratch/munge.seed"
trap '[ $? = 0 ] || tail -n 20 "$scratch"/slurm*.log' EXIT
slurmctld
slurmd
timeout 60 bash -c 'until sinfo --noheader --format %t | grep -qx idle; do sleep 1; done'

run() {
  snakemake --snakefile "$repository/workflow/Snakefile" --directory "$scratch/$1" \
    --workflow-profile "$repository/workflow/profiles/$1" --quiet rules "${@:2}"
}
# The smoke config, whose last key is its methods, with one more.
cat "$repository/config/smoke.yaml" - >"$scratch/sharded.yaml" <<<"  - {name: hungry, adapter: '$here/hungry.py'}"
run slurm --configfile "$scratch/sharded.yaml" \
  --slurm-no-account --slurm-status-command squeue \
  --slurm-init-seconds-before-status-checks 3 --seconds-between-status-checks 3
squeue --states all --format '%.4i %.10T %.4C %.7m %.7l %k'
[ "$(squeue --noheader --states FAILED --format %k | grep -c hungry)" = 1 ]  # and then it got more memory

# The local run has no shards, so one comparison covers the executor and the sharding.
sed -E 's/, shards: [0-9]+//' "$scratch/sharded.yaml" >"$scratch/unsharded.yaml"
run local --configfile "$scratch/unsharded.yaml" --until score
python "$here/compare.py" "$scratch"/{slurm,local}/results/smoke/tables
