# A month of a fleet against the real collector, in minutes. SIMULATE='--days 2 --seed 7' passes options.

build/tests/simulated-clocks.so: tests/simulation/clocks.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) -O2 -fPIC -shared $< -o $@

.PHONY: simulate
simulate:
	@deploy/install-packages $(BUILD_PACKAGES)
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 build/bin/stackwell build/tests/simulated-clocks.so
	@STACKWELL_BINARY=$${STACKWELL_BINARY:-build/bin/stackwell} /usr/bin/python3 -B tests/simulation/simulate.py $(SIMULATE)
