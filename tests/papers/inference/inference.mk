# Coverage, level and power, in $(BUILD)/coverage: see fmtr-coverage(7).  REPEATS sets the number
# of trials, STUDIES picks designs, and RSCRIPT names an Rscript with refund, for the peers.

REPEATS = 60
COVERAGE = $(BUILD)/coverage/$(REPEATS)$(if $(RSCRIPT),-peers)

.PHONY: coverage
coverage: all
	@mkdir -p $(COVERAGE)
	PATH=$(abspath $(BUILD))/bin:$$PATH \
	    $(MAKE) -C $(COVERAGE) -f $(CURDIR)/tests/papers/inference/Makefile REPEATS=$(REPEATS)
