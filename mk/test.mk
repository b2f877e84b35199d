# Builds and runs the self-tests: cmocka programs in tests/self/unit and bats files in tests/self/e2e.

PACKAGES_TEST += bats libcmocka-dev perl

UNIT_SOURCES := $(call sources,tests/self/unit,*.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/self/unit/%.c=build/unit/%)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_CFLAGS = $(WARNINGS) -O1 -g -I. -Ikernel -Itests -Itools $(UNIT_EXTRA_CFLAGS)

UNIT_LIBRARY_SOURCES += $(addprefix kernel/measure/,disturbance.c erratum_verdict.c exact.c exact_symptom.c exact_verdict.c nmi_attribution.c)
UNIT_LIBRARY_SOURCES += $(addprefix kernel/,harness/heap.c harness/shared.c harness/verdict.c pmu/cpu_info.c pmu/window.c pmu/amd/decode.c)
UNIT_LIBRARY_SOURCES += kernel/harness/diagnosis.c kernel/log/register_fields.c

# Other fragments add to UNIT_LIBRARY_SOURCES; a test links only the objects that it calls.
UNIT_OBJECTS = $(UNIT_LIBRARY_SOURCES:%.c=build/unit/obj/%.o)

$(eval $(call lint_c,$(UNIT_SOURCES),$$(UNIT_CFLAGS)))

build/unit/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(UNIT_CFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

build/unit/libproduct.a: $(UNIT_OBJECTS) $(UNIT_EXTRA_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(UNIT_TESTS): build/unit/%: build/unit/obj/tests/self/unit/%.o build/unit/libproduct.a
	$(CC) $(SANITIZE) $^ -lcmocka $(UNIT_EXTRA_LIBS) -o $@

.PHONY: test test-dumps test-full sweep
test: ## install missing packages, then run the unit tests, the end-to-end tests, the matrix and a sweep
	@tools/need-packages $(PACKAGES_RUN) $(PACKAGES_TEST)
	@$(submake) -s all $(UNIT_TESTS) $(TEST_PREREQUISITES)
	@JOBS=$(JOBS) tests/self/run tests/self/matrix/run tests/self/sweep/run $(UNIT_TESTS) $(call sources,tests/self/e2e,*.bats)

SEEDS ?= 1 20

sweep: all ## boot every profile on many seeds and under every hazard, and fail on any false failure
	@JOBS=$(JOBS) tests/self/sweep/run $(SEEDS)

test-full: all ## run every test at effort=full on every profile, from the USB image; PROFILES selects profiles
	@JOBS=$(JOBS) tests/self/sweep/run full

DUMPS ?= ../shared/cpuid

test-dumps: all ## run the whole image on the model of every CPUID dump in DUMPS
	@JOBS=$(JOBS) tests/self/dumps/check "$(DUMPS)"
