#!/usr/bin/env bash
# Run the smoke config through a throwaway one-node SLURM, and compare it with a local run.
#
# SLURM lives in namespaces of its own: its network has only loopback, its /etc/slurm is a
# temporary folder, and its processes end when this script does, however it ends.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
refuse() { echo "test-cluster: $*" >&2; exit 1; }

if [ -n "${SLURM_CONF:-}${SLURM_CONF_SERVER:-}${SLURM_JOB_ID:-}" ] || [ -e /etc/slurm/slurm.conf ] ||
  [ -e /etc/slurm-llnl/slurm.conf ] || [ -e /run/slurm/conf/slurm.conf ]; then
  refuse "this machine already has a SLURM configured. To try it: make smoke PROFILE=slurm"
fi
PATH=$PATH:/usr/sbin
for program in slurmctld slurmd sbatch munged ip unshare; do
  command -v $program >/dev/null ||
    refuse "$program is missing. On Debian: apt-get install slurmctld slurmd slurm-client munge iproute2"
done
[ "$(id -u)" = 0 ] || refuse "slurmd and the namespaces need root."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unshare --net --uts --mount --pid --fork --kill-child --mount-proc bash "$here/inside.sh" "$scratch"
