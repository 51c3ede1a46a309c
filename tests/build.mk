# Unit tests: each tests/unit/test_NAME.c is one cmocka program. The other files there are shared by all.

UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(OUT)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(OUT)/obj/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

$(OUT)/obj/tests/unit/%.o: tests/unit/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(COLLECTOR_FLAGS) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/obj/tests/support.a: $(UNIT_SUPPORT)
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

$(OUT)/tests/test_%: $(OUT)/obj/tests/unit/test_%.o $(OUT)/obj/tests/support.a $(COLLECTOR_ARCHIVE)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(COLLECTOR_LIBS) -lcmocka -ljansson -o $@

$(OUT)/tests/list-routes: tests/system/list_routes.c
$(OUT)/tests/report-findings: tests/system/report_findings.c
$(OUT)/tests/list-routes $(OUT)/tests/report-findings: $(COLLECTOR_ARCHIVE)
	@mkdir -p $(@D)
	@$(CC) $(COLLECTOR_FLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) $(COLLECTOR_ARCHIVE) $(COLLECTOR_LIBS) -o $@

test-programs: $(OUT)/tests/list-routes $(OUT)/tests/report-findings

# These repeat their work once for each call that can fail, which takes minutes.
FAULT_PROGRAMS := $(filter %_faults,$(UNIT_PROGRAMS))

.PHONY: test-unit fault-runs
fault-runs: $(FAULT_PROGRAMS:=.run)
test-unit: $(patsubst %,%.run,$(filter-out $(FAULT_PROGRAMS),$(UNIT_PROGRAMS))) $(CLIENT_UNIT_PROGRAMS:=.run) $(UNIT_RUNS)

# Never a file, so the program runs each time. One that hangs is killed.
RUN_SECONDS := 900
fault-runs: RUN_SECONDS := 1500
$(OUT)/tests/%.run: $(OUT)/tests/% FORCE
	@timeout --verbose --signal=KILL $(RUN_SECONDS) $(EMULATOR) $<

# Only until the format is released.
.PHONY: golden
golden: $(OUT)/bin/stackwell
	STACKWELL_BINARY=$< /usr/bin/python3 tests/system/support/golden_data.py tests/golden/format-2

# Pictures of the dashboard. SCREENSHOTS holds options for the driver, such as --help. Only --demo needs the examples.
.PHONY: screenshots
screenshots:
	@deploy/install-packages $(BUILD_PACKAGES) test
	@$(MAKE) $(ON_ALL_CORES) $(OUT)/bin/stackwell $(OUT)/tests/report-findings build/browser/installed \
		$(if $(filter --demo,$(SCREENSHOTS)),programs)
	@STACKWELL_BINARY=$(OUT)/bin/stackwell /usr/bin/python3 -B tests/system/support/screenshots.py $(SCREENSHOTS)

.PHONY: FORCE
FORCE:

-include $(wildcard $(OUT)/obj/tests/unit/*.d)
