# A calibration report: fat, water and protein in meat, from near-infrared spectra.
# In an empty folder:  make -f THIS_FILE

data := $(dir $(lastword $(MAKEFILE_LIST)))../data
formula = 'fat + water + protein ~ nir()'

all: report.txt predictions.csv spectra.svg slopes.svg held-out.svg test.svg
	@cat report.txt

# The last 43 samples are kept aside.
train.csv: $(data)/tecator.csv
	head -n 173 $< > $@

new.csv: $(data)/tecator.csv
	sed 2,173d $< > $@

# Each response is a task.  The smoothing is tuned.
model.npz: train.csv
	fmtr-fit -o $@ $(formula) $<

# Which wavelengths matter, with 95% intervals.
slopes.csv: model.npz
	fmtr-coef -T nir -I 0.95 -o $@ $<

# Each training sample is predicted by a model that was tuned and fitted without it.
held-out.csv: train.csv
	fmtr-gcv -O -o $@ $(formula) $<

# The samples that were kept aside: their errors, their residuals and novelty, and what a laboratory
# would report of each, with the range in which its reference value should lie.
error.csv: model.npz new.csv
	fmtr-check -t -o $@ $^

test.csv: model.npz new.csv
	fmtr-check -o $@ $^

predictions.csv: model.npz new.csv
	fmtr-predict -I 0.95 -n -o $@ $^

table = awk -F, '{ for (j = 1; j <= NF; j++) printf $$j ~ /^-?[0-9]*\./ ? "%16.3f" : "%16s", $$j; print "" }'
report.txt: model.npz error.csv test.csv
	{ echo 'Calibration of' $(formula); \
	  fmtr-info $< | grep -E '^(sigma|r2)' | $(table); \
	  echo 'Test set'; $(table) error.csv; \
	  echo 'Samples to look at again'; awk -F, '$$7 != ""' test.csv | $(table); } > $@

spectra.svg: train.csv
	fmtr-plot -X 'wavelength (nm)' -Z absorbance -o $@ $<

slopes.svg: labels = -X 'wavelength (nm)'
%.svg: %.csv
	fmtr-plot $(labels) -o $@ $<

.DELETE_ON_ERROR:
