# A study too large for one machine: each shard is boiled down to a summary, and the summaries
# give the same fit as the whole.  In an empty folder, which under Slurm the nodes must share:
#
#     make -f THIS_FILE -j 4      here, four shards at a time
#     make -f THIS_FILE submit    as a Slurm job array, and a fit that waits for it
#
# These fit faces to covariates.  With STUDY=sites, they fit numbers to curves at sites on a graph.
#
# A summary is written whole or not at all, so after a failure the same command redoes only the
# shards that are missing.  SBATCH_PARTITION, SBATCH_TIMELIMIT and their kin apply as usual.

self := $(abspath $(lastword $(MAKEFILE_LIST)))
STUDY = faces
SHARDS = 8
SUBJECTS = 400

# Your own data go in place of what fmtr-sim makes.
ifeq ($(STUDY),sites)
formula = 'y ~ x() | task'
table = study/data.csv
simulate = -p tasks=$(SUBJECTS) graph
basis = -t bspline -k 20 -p from=0,to=1
fit = -g graph.csv
model.npz: graph.csv
else
formula = 'shape() ~ sex * age + height + weight'
table = study/people.csv
simulate = -p subjects=$(SUBJECTS),points=1000 shapes
basis = -k 100 study/face.obj
reduce = -m shape=study/faces.npy
endif

numbers := $(shell seq $(SHARDS))
part = part-$(1)-of-$(SHARDS).npz
parts = $(foreach number,$(1),$(call part,$(number)))

model.npz: basis.npz $(call parts,$(numbers))
	fmtr-fit -b basis.npz $(fit) -o $@ $(formula) $(call part,*)

$(call part,%): basis.npz $(table)
	fmtr-reduce -b $< -N $*/$(SHARDS) $(reduce) -o $@ $(formula) $(table)

basis.npz: $(table)
	fmtr-basis -o $@ $(basis)

graph.csv: $(table)
	fmtr-laplacian -o $@ study/sites.csv

$(table):
	fmtr-sim -o study $(simulate)

# An array's indices must be below the cluster's MaxArraySize, so job j of JOBS takes the shards
# j + 1, j + 1 + JOBS and so on.  If a shard fails, the fit is cancelled.
JOBS = $(shell scontrol show config | awk '$$1 == "MaxArraySize" { print $$3 }')
again = make -f $(self) STUDY=$(STUDY) SHARDS=$(SHARDS)

job: $(if $(JOB),$(call parts,$(shell seq $$(($(JOB) + 1)) $(JOBS) $(SHARDS))))

submit: basis.npz
	@jobs=$(JOBS); [ "$${jobs:-0}" -gt 0 ] || { echo "Slurm takes no job arrays here" >&2; exit 1; }; \
	missing=$$(for n in $$(seq $(SHARDS)); do \
	    $(again) -s -q $(call part,$$n) || echo $$(((n - 1) % jobs)); done | sort -nu | paste -sd, -); \
	if [ -n "$$missing" ]; then \
	    array=$$(sbatch --parsable --job-name=reduce --array="$$missing" \
	        --wrap="$(again) -k JOBS=$$jobs JOB=\$$SLURM_ARRAY_TASK_ID job") || exit; \
	    echo "Submitted the missing shards as job $$array"; \
	    after="--dependency=afterok:$${array%%;*} --kill-on-invalid-dep=yes"; \
	fi; \
	sbatch --job-name=fit $$after --wrap='$(again) model.npz'

.PHONY: job submit
