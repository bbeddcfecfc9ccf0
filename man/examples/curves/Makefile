# How the annual temperature curve changes with elevation, latitude and side of the Rockies.
# In an empty folder:  make -f THIS_FILE
#
# The bands and tests take stations as independent.  Neighbours are not, so they flatter.

data := $(dir $(lastword $(MAKEFILE_LIST)))../data
model = 'tmax() ~ elevation + latitude + side' $(data)/climate.csv

all: effects.svg tests.csv side.svg
	@cat tests.csv

model.npz: $(data)/climate.csv
	fmtr-fit -o $@ $(model)

# Each term's curve, with a band that covers the whole of it 95% of the time.
effects.csv: model.npz
	fmtr-coef -I 0.95 -S -o $@ $<

# Does a term matter at all?
tests.csv: $(data)/climate.csv
	fmtr-test -o $@ $(model)

# In which months do the two sides differ?  The p-values are corrected for all twelve.
side.csv: $(data)/climate.csv
	fmtr-test -T side -o $@ $(model)

%.svg: %.csv
	fmtr-plot -X month -o $@ $<
