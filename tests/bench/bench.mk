.PHONY: bench bench-quick
BENCH_PEER := tests/bench/node_modules/.package-lock.json
# Release 0.1.0. It is a contender, and the Fastify peer runs on its tables and functions.
BENCH_RELEASE := 7bf67fc

bench: ## measure against the peers; BENCH='--only cached' passes options, see --help
	@tools/install-packages build demo test bench
	@tests/install-garage
	@$(MAKE) $(QUIETLY) all build/bench/floor build/bench/release/chronicles $(BENCH_PEER)
	@PYTHONPATH=tests/system $(PYTHON) tests/bench/run.py $(BENCH)

bench-quick: ## the same on small data, in a few minutes
	@$(MAKE) --no-print-directory bench BENCH="--quick $(BENCH)"

build/bench/floor: tests/bench/floor.c
	@mkdir -p $(@D)
	$(LINK) $(LANGUAGE) -o $@ $<

build/bench/release/chronicles:
	@mkdir -p $(@D)/source
	git archive $(BENCH_RELEASE) | tar -x -C $(@D)/source
	$(MAKE) -C $(@D)/source
	cp $(@D)/source/build/chronicles $@

$(BENCH_PEER): tests/bench/package-lock.json
	npm ci --prefix tests/bench --ignore-scripts --loglevel=error
