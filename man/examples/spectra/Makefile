# Fat, water and protein in meat, from near-infrared spectra.
# In an empty folder:  make -f THIS_FILE

data := $(dir $(lastword $(MAKEFILE_LIST)))../data
formula = 'fat + water + protein ~ nir()'

all: error.csv slopes.svg held-out.svg
	@cat error.csv

# Each response is a task.  The smoothing is tuned.
model.npz: $(data)/tecator.csv
	fmtr-fit -o $@ $(formula) $<

# Which wavelengths matter, with 95% intervals.
slopes.csv: model.npz
	fmtr-coef -T nir -I 0.95 -o $@ $<

# Each sample is predicted by a model that was tuned and fitted without it.
held-out.csv: $(data)/tecator.csv
	fmtr-gcv -O -o $@ $(formula) $<

error.csv: held-out.csv
	awk -F, 'NR > 1 { sum[$$2] += ($$4 - $$5)^2; count[$$2]++ } END { print "response,rmse"; \
	    for (task in sum) printf "%s,%.2f\n", task, sqrt(sum[task] / count[task]) }' $< > $@

slopes.svg: labels = -X 'wavelength (nm)'
%.svg: %.csv
	fmtr-plot $(labels) -o $@ $<

.DELETE_ON_ERROR:
