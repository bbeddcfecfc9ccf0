# A year's precipitation from its temperature curve, at 134 stations that learn from their
# neighbours.  One station's record is withheld, and predicted from the others'.
# In an empty folder:  make -f THIS_FILE

data := $(dir $(lastword $(MAKEFILE_LIST)))../data
SITE = denver-stapl

# The stations share each year's weather, so cross-validation holds out whole years.
model = -g graph.csv -G year 'precipitation ~ tmax() | station' known.csv

all: tuning.svg slopes.svg unobserved.csv
	@head -n 4 tuning.csv unobserved.csv

# Nearest neighbours, by great-circle distance.  The withheld station is a node like any other.
graph.csv: $(data)/stations.csv
	fmtr-laplacian -o $@ $<

known.csv: $(data)/weather.csv
	awk -F, '$$1 != "$(SITE)"' $< > $@

withheld.csv: $(data)/weather.csv
	awk -F, 'NR == 1 || $$1 == "$(SITE)"' $< > $@

# Every pair of weights that was tried, the best first.
tuning.csv: graph.csv known.csv
	fmtr-gcv -o $@ $(model)

model.npz: tuning.csv
	fmtr-fit -p @$< -o $@ $(model)

slopes.csv: model.npz
	fmtr-coef -T tmax -o $@ $<

predicted.csv: model.npz withheld.csv
	fmtr-predict -o $@ $^

unobserved.csv: predicted.csv withheld.csv
	paste -d, $^ | awk -F, 'NR == 1 { print "year,observed,predicted"; next } \
	    { printf "%s,%s,%.1f\n", $$4, $$5, $$2 }' > $@

slopes.svg: labels = -X month
%.svg: %.csv
	fmtr-plot $(labels) -o $@ $<

.DELETE_ON_ERROR:
