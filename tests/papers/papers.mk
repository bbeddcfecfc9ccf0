# Both papers' results, in $(BUILD)/papers.  FULL=1 runs all the sizes and repetitions.

PAPERS = $(BUILD)/papers$(if $(FULL),-full)

.PHONY: reproduce
reproduce: all
	@mkdir -p $(PAPERS)
	PATH=$(abspath $(BUILD))/bin:$$PATH $(MAKE) -C $(PAPERS) -f $(CURDIR)/tests/papers/Makefile
