# Carries a calibration for fat to a second instrument, with 18 of its spectra.
# In an empty folder:  make -f THIS_FILE

data := $(dir $(lastword $(MAKEFILE_LIST)))../data

# What is fitted to which rows, in four ways.
old: formula = fat ~ nir()
old: rows = ^(instrument|old),
new: formula = fat ~ nir()
new: rows = ^(instrument|new),
level: formula = fat ~ nir() + instrument
shared: formula = fat ~ nir() + (nir() | instrument)
rows = .

error.csv: old new level shared
	(echo model,rmse; cat $^) > $@
	@cat $@

# The second instrument is simulated, from every other real spectrum: it reads one channel to the
# right, with more gain and an offset.  Its other 89 spectra are kept to judge by.
train.csv: $(data)/tecator.csv
	awk -F, -v OFS=, 'NR == 1 { print "instrument", $$0; print "instrument", $$0 > "test.csv"; next } \
	    NR % 2 == 0 { print "old", $$0; next } \
	    { for (j = 5; j <= NF; j++) $$j = 1.5 * $$(j < NF ? j + 1 : j) + 0.1 } \
	    NR % 12 == 11 { print "new", $$0; next } \
	    { print "new", $$0 > "test.csv" }' $< > $@

# Each model is left in NAME.npz, and its error on the second instrument in NAME.
old new level shared: train.csv
	grep -E '$(rows)' $< | fmtr-fit -o $@.npz '$(formula)'
	fmtr-predict $@.npz test.csv | paste -d, - test.csv | \
	    awk -F, 'NR > 1 { sum += ($$2 - $$5)^2 } END { printf "$@,%.2f\n", sqrt(sum / (NR - 1)) }' > $@

.DELETE_ON_ERROR:
