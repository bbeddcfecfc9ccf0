# A longitudinal study, from its raw curves to a paper's tables and figures: how often children turn
# toward a signal, as a curve over its loudness.  They heard two kinds of signal at each of up to
# three visits.
# In an empty folder:  make -f THIS_FILE

data := $(dir $(lastword $(MAKEFILE_LIST)))../data/hearing.csv
age = factor(months)

# The child is the independent unit, and has a random curve.
model = 'heard() ~ $(age) + noise + (1 | child)' $(data)

all: table-1-model.csv table-2-tests.csv table-3-clusters.csv table-4-doubtful.csv \
     figure-1-data.svg figure-2-effects.svg figure-3-ages.svg figure-4-map.svg
	@head table-*.csv

model.npz: $(data)
	fmtr-fit -o $@ $(model)

# With some four trials at a loudness, chance far outweighs the variance between children.
table-1-model.csv: model.npz
	fmtr-info $< | grep -E '^(key|formula|rows|groups|sigma|r2|variance)' > $@

# Each term, and then all pairs of ages, which are corrected together.
table-2-tests.csv: $(data)
	fmtr-test -C '$(age)' -o $@ $(model)

# Over which range the kind of signal matters.
table-3-clusters.csv: $(data)
	fmtr-test -e cluster -T noise -o $@ $(model)

table-4-doubtful.csv: model.npz
	fmtr-check $< $(data) | awk -F, '$$7 != ""' > $@

figure-1-data.csv: $(data)
	cp $< $@

# One contrast of ages and one coefficient, with bands that hold at all loudnesses at once.
figure-2-effects.csv: model.npz
	fmtr-coef -I 0.95 -S -C '$(age)60 - $(age)30' $< | grep -E '^(term|noise|.* - )' > $@

figure-3-ages.csv: model.npz
	printf '%s\n' months,noise 7,coherent 60,coherent 7,incoherent 60,incoherent | \
	    fmtr-predict -I 0.95 -o $@ $<

# At which loudnesses it matters, each by itself, corrected for all five.
figure-4-map.csv: $(data)
	fmtr-test -T noise -o $@ $(model)

figure-1-data.svg: more = -g noise -Y 'share heard'
figure-3-ages.svg: more = -Y 'share heard'
%.svg: %.csv
	fmtr-plot -X 'loudness (dB)' $(more) -o $@ $<

.DELETE_ON_ERROR:
