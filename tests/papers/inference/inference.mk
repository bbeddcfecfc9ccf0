# Coverage, level and power, in $(BUILD)/coverage: see fmtr-coverage(7).  REPEATS sets the repetitions,
# STUDIES picks designs, and RSCRIPT names an Rscript with refund, to measure the peers too.

REPEATS = 100
COVERAGE = $(BUILD)/coverage/$(REPEATS)$(if $(RSCRIPT),-peers)

.PHONY: coverage
coverage: all
	@mkdir -p $(COVERAGE)
	PATH=$(abspath $(BUILD))/bin:$$PATH \
	    $(MAKE) -C $(COVERAGE) -f $(CURDIR)/tests/papers/inference/Makefile REPEATS=$(REPEATS)
