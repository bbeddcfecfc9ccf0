# Whole tuned fits beside the peers.  ROWS picks some rows, SMALL=1 only shows that they run, and
# RSCRIPT and PYTHON name the interpreters: see tests/bench/bench.sh.

.PHONY: bench
bench: all
	PATH=$(abspath $(BUILD))/bin:$$PATH bash tests/bench/bench.sh $(ROWS)
