# The shards example on a real Slurm.  Needs root, and Debian's slurmd, slurmctld, slurm-client,
# munge and iproute2.  The daemons have a network of their own, and end with their namespace.

.PHONY: check-slurm
check-slurm: all
	FMTR_BIN=$(abspath $(BUILD))/bin unshare --net --pid --fork --kill-child --mount-proc \
		bash tests/slurm/cluster.sh bats tests/slurm
