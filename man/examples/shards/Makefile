# A cohort too large for one machine: each shard is boiled down to a summary, and the summaries
# give the same fit as the whole.  In an empty folder, which under Slurm the nodes must share:
#
#     make -f THIS_FILE -j 4      here, four shards at a time
#     make -f THIS_FILE submit    as a Slurm job array, and a fit that waits for it
#
# A summary is written whole or not at all, so after a failure the same command redoes only the
# shards that are missing.  SBATCH_PARTITION, SBATCH_TIMELIMIT and their kin apply as usual.

self := $(abspath $(lastword $(MAKEFILE_LIST)))
SHARDS = 8
SUBJECTS = 400
formula = 'shape() ~ sex * age + height + weight'

numbers = $(shell seq $(SHARDS))
part = part-$(1)-of-$(SHARDS).npz

model.npz: basis.npz $(foreach number,$(numbers),$(call part,$(number)))
	fmtr-fit -b $< -o $@ $(formula) $(filter part-%,$^)

$(call part,%): basis.npz study/people.csv
	fmtr-reduce -b $< -N $*/$(SHARDS) -m shape=study/faces.npy -o $@ $(formula) study/people.csv

basis.npz: study/people.csv
	fmtr-basis -k 100 -o $@ study/face.obj

# Your own data go here.
study/people.csv:
	fmtr-sim -p subjects=$(SUBJECTS),points=1000 -o study shapes

# Each job runs this Makefile for one target.  If a shard fails, the fit is cancelled.
again = make -f $(self)
submit: basis.npz
	@missing=$$(for n in $(numbers); do $(again) -q $(call part,$$n) || echo $$n; done | paste -sd, -); \
	if [ -n "$$missing" ]; then \
	    array=$$(sbatch --parsable --job-name=reduce --array="$$missing" \
	        --wrap='$(again) $(call part,$${SLURM_ARRAY_TASK_ID})') || exit; \
	    echo "Submitted shards $$missing as job $$array"; \
	    after="--dependency=afterok:$${array%%;*} --kill-on-invalid-dep=yes"; \
	fi; \
	sbatch --job-name=fit $$after --wrap='$(again) model.npz'

.PHONY: submit
