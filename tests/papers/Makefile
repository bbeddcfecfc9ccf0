# The rates in both papers, measured with the tools on PATH and awk: see fmtr-papers(7).
# In an empty folder:  make -f THIS_FILE [FULL=1] [STUDIES=...]
#
# The study A-B-C runs `A.sh B C` once for each seed.  Its measurements go to A-B-C.runs, their
# means to A-B-C.csv and A-B-C.svg, and their exponents to rates.txt.

here := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
export FULL

settings = 1 2 3 4 5 6
STUDIES = laplacian gamma rank-rows rank-tasks graph-rows graph-tasks decay \
	$(settings:%=matern-%-grid) $(settings:%=matern-%-random)

SEEDS = $(if $(FULL),100,6)
laplacian.runs gamma.runs: SEEDS = $(if $(FULL),20,3)
decay.runs: SEEDS = 1
matern-%.runs: SEEDS = $(if $(FULL),1000,10)

all: rates.txt $(STUDIES:=.csv) $(STUDIES:=.svg) $(settings:%=slope-%.svg) faces
	@cat rates.txt

%.runs: words = $(subst -, ,$*)
%.runs: $(wildcard $(here)*.sh) $(shell command -v fmtr-fit)
	for seed in $$(seq $(SEEDS)); do \
	    SEED=$$seed sh $(here)$(firstword $(words)).sh $(wordlist 2,9,$(words)) || exit; \
	done > $@

%.csv: %.runs $(here)means.awk
	awk -f $(here)means.awk $< > $@

rates.txt: $(STUDIES:=.runs) $(here)rates.awk
	awk -f $(here)rates.awk $(STUDIES:=.runs) > $@

%.svg: %.csv
	IFS=, read -r series x y < $< && fmtr-plot -g series -x "$$x" -y "$$y" -l xy -t $* -o $@ $<

# The second paper's Figure 1.
slope-%.svg:
	fmtr-sim -p setting=$*,subjects=1 -o slope-$* matern
	fmtr-plot $(if $(filter 4 5 6,$*),-d slope-$*/nodes.csv) -o $@ slope-$*/truth.csv

# Its Figure 4.
faces:
	@mkdir -p $@
	$(MAKE) -C $@ -f $(here)../../man/examples/faces/Makefile \
	    $(if $(FULL),SUBJECTS=3287 VERTICES=7150 FUNCTIONS=500)

.PHONY: all faces rates.txt
.DELETE_ON_ERROR:
