SOAK_SECONDS ?= 600

.PHONY: soak
soak: ## run serve for SOAK_SECONDS with faults switched on and off
	@tools/install-packages build demo test
	@$(MAKE) $(QUIETLY)
	TEST_BINARY=$(abspath $(BINARY)) PYTHONPATH=tests/system $(PYTHON) tests/soak/soak.py $(SOAK_SECONDS)
