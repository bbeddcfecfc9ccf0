# Coverage, level and power, measured with the tools on PATH and awk: see fmtr-coverage(7).
# In an empty folder:  make -f THIS_FILE REPEATS=N [STUDIES=...] [DESIGNS=...] [NOISES=...] [RSCRIPT=...]

here := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
export REPEATS RSCRIPT

# Each study's script, and its arguments.
curves          = curves subjects=50,points=51
curves-unequal  = curves subjects=50,points=51,unequal=0.5
curves-scans    = curves subjects=50,points=51,scans=3
curves-few      = curves subjects=12,points=51
curves-sparse   = curves subjects=150,points=5,scatter=1
mesh            = mesh subjects=100
mesh-scans      = mesh subjects=60,scans=3,unequal=0.5
groups-level    = groups 9 level
groups-slopes   = groups 9 slopes
groups-gaps     = groups 18 gaps
groups-sparse   = groups 30 sparse
tasks           = scalars rank tasks=5,rows=100
tasks-one       = scalars rank tasks=1,rows=100
tasks-rough     = scalars rank tasks=5,rows=100,nu=1
tasks-unequal   = scalars rank tasks=5,rows=100,unequal=0.5
tasks-replicas  = scalars rank tasks=5,rows=100 replicas
tasks-binomial  = scalars rank tasks=5,rows=200 binomial
tasks-median    = scalars rank tasks=5,rows=100 median
tasks-decile    = scalars rank tasks=5,rows=200 decile
rank            = scalars rank tasks=20,rows=40 rank
rank-auto       = scalars rank tasks=20,rows=40 auto
rank-unequal    = scalars rank tasks=20,rows=40 rank noisy
rank-shocks     = scalars rank tasks=20,rows=40 rank shocks
graph           = scalars graph tasks=30,rows=40
graph-unequal   = scalars graph tasks=30,rows=40 noisy
graph-replicas  = scalars graph tasks=30,rows=40 replicas
graph-shocks    = scalars graph tasks=30,rows=40 shocks
real-climate    = slope climate.csv elevation 'sin(6*t)'
real-spectra    = slope tecator.csv protein 'sin(6*t)'
real-band       = slope tecator.csv protein 'exp(-300*(t-0.4)^2)'

STUDIES = curves $(addprefix curves-,unequal scans few sparse) mesh mesh-scans \
	$(addprefix groups-,level slopes gaps sparse) \
	tasks $(addprefix tasks-,one rough unequal replicas binomial median decile) \
	rank $(addprefix rank-,auto unequal shocks) graph $(addprefix graph-,unequal replicas shocks) \
	$(addprefix real-,climate spectra band)

DESIGNS = plain noisy skewed gaps paired few dropout scalar median binary counts tasks people

NOISES = spectra months stations

all: $(STUDIES:=.runs) $(DESIGNS:=.tests) $(NOISES:=.planted)
	@awk -f $(here)planted.awk $(NOISES:=.planted) /dev/null
	@awk -f $(here)table.awk $(STUDIES:=.runs) /dev/null
	@printf '%16s%32s\n%8s' level power ''
	@printf ' %7s' test map tfce cluster test map tfce cluster && echo
	@cat $(DESIGNS:=.tests) /dev/null

%.planted: $(shell command -v fmtr-fit)
	sh $(here)planted.sh $* > $@

%.tests: $(shell command -v fmtr-test)
	sh $(here)designs.sh $* > $@

%.runs: $(shell command -v fmtr-fit)
	sh $(here)$(firstword $($*)).sh $(wordlist 2,9,$($*)) > $@

.PHONY: all
.DELETE_ON_ERROR:
