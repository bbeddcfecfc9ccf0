# Fuzzing, with clang's libFuzzer; tests.mk includes this.  `make fuzz` runs every target, and
# `make fuzz-NAME` one.  A target is NAME.c (see harness.h), with its first inputs in seeds/NAME.
# What it learns is kept in build/fuzz/corpus, and an input that fails in build/fuzz.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS = $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_BUILD = $(BUILD)/fuzz

.PHONY: fuzz fuzzers

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzzers:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CXX=clang++ CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		$(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzzers/%)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/harness.o $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS) $(LDLIBS)

# The formats of meshes and of values on them share one program.
$(addprefix $(BUILD)/fuzzers/,obj off ply vtk freesurfer curv label mgh gifti): $(BUILD)/fuzzers/surface
	ln -f $< $@

fuzz-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	OPENBLAS_NUM_THREADS=1 $(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-malloc_limit_mb=512 -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(FUZZ_BUILD)/corpus/$* tests/fuzz/seeds/$*
