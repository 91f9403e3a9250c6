#!/usr/bin/env bash
# Runs one sweep on a Ray cluster that lasts as long as this Slurm job. docs/clusters.md explains it.
#
#   sbatch examples/deploy/sweep.sbatch examples/tree.yaml --store /shared/hyt-results
#
# `hyt` must be on the PATH of every node. For GPUs, add --gpus-per-node=N. If the job runs out of time, submit it
# again: it trains only the missing cells.
#SBATCH --job-name=hyt-sweep
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=04:00:00
set -euo pipefail

# Whoever has this token can run commands through the Jobs port, so it is never printed or written to a file.
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN

# Jobs may share a node, so each takes ports of its own.
port=$((20000 + SLURM_JOB_ID % 5000 * 2))
host=$(hostname)
export RAY_ADDRESS="http://$host:$((port + 1))"

# Ray would take 30% of the node's memory, and without cgroups every core, whatever Slurm has granted.
object_store=(--object-store-memory "${HYT_OBJECT_STORE_MEMORY:-2000M}")

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT

wait_for_nodes() {
    local deadline=$((SECONDS + 600)) found
    until found=$(hyt doctor --json | grep -c '"CPU"' || true) && ((found >= $1)); do
        if ((SECONDS > deadline)); then
            echo "Only $found of $1 Ray nodes have started." >&2
            exit 1
        fi
        sleep 2
    done
}

hyt ray --host "$host" --port "$port" --jobs-port $((port + 1)) --num-cpus 0 --num-gpus 0 "${object_store[@]}" &
wait_for_nodes 1

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 \
    hyt ray --join "$host:$port" --num-cpus "$SLURM_CPUS_PER_TASK" "${object_store[@]}" &
wait_for_nodes $((SLURM_JOB_NUM_NODES + 1)) # a sweep chooses between CPUs and GPUs by the nodes that are up

hyt run "$@"
