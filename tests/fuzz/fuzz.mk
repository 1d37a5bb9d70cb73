# libFuzzer comes with clang, so the targets are a variant of their own.
flags_fuzz := $(flags_address) -g1 -fsanitize=fuzzer-no-link
FUZZ_SECONDS ?= 300
FUZZERS := $(patsubst %.c,build/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ = tools/install-packages build fuzz && \
	$(MAKE) $(QUIETLY) VARIANT=fuzz CC=clang-22 $(FUZZERS:=.run)

.PHONY: fuzz fuzz-quick
fuzz: ## fuzz each parser for FUZZ_SECONDS, continuing from the saved corpus
	@$(FUZZ) FUZZ_OPTIONS=-max_total_time=$(FUZZ_SECONDS)

fuzz-quick: ## fuzz each parser briefly, from fixed seeds
	@rm -rf $(FUZZERS:=.corpus)
	@$(FUZZ) FUZZ_OPTIONS='-seed=1 -runs=10000'

$(FUZZERS:=.run): %.run: %
	@tests/fuzz/run $< $(FUZZ_OPTIONS)

$(FUZZERS): %: %.o build/fuzz/tests/fuzz/entry.o build/fuzz/libchronicles.a
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

build/fuzz/tests/fuzz/fuzz_settings: private LDFLAGS += -Wl,--wrap=getaddrinfo

-include $(FUZZERS:=.d)
