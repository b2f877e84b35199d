# Builds and runs the benchmark. docs/performance.md has its method and results.

BENCH := tests/self/benchmark
PROFILER_CFLAGS = $(WARNINGS) -Itests $(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0))
BENCH_GUEST_CFLAGS := $(WARNINGS) -Ikernel -Itests
BENCH_WORKLOADS := $(patsubst %,build/kernel/tests/workloads/%.asm.o,loops memory switch)

$(eval $(call lint_c,$(BENCH)/profiler.c,$$(PROFILER_CFLAGS)))
$(eval $(call lint_c,$(BENCH)/guest/workloads.c,$(BENCH_GUEST_CFLAGS)))

TEST_PREREQUISITES += build/bench/profiler.so

build/bench/profiler.so: $(BENCH)/profiler.c $(BENCH)/qemu.h tools/model/qemu/interface.h
	@mkdir -p $(@D)
	$(CC) $(PROFILER_CFLAGS) -O2 -shared -fPIC $< $(shell pkg-config --libs glib-2.0) -o $@

build/bench/empty.elf: build/kernel/$(BENCH)/empty.asm.o linker/pmutest.ld
	@mkdir -p $(@D)
	$(call link_efi,$<)

build/bench/root/workloads: $(BENCH)/guest/workloads.c $(BENCH_WORKLOADS)
	@mkdir -p $(@D)
	$(CC) $(BENCH_GUEST_CFLAGS) -O2 -static $^ -o $@

# Linux accepts concatenated cpio archives as an initramfs, and unpacks them in order.
build/bench/initramfs: build/crosscheck/initramfs build/bench/root/workloads $(BENCH)/guest/experiments.sh
	install -D $(BENCH)/guest/experiments.sh $(@D)/root/crosscheck/experiments/benchmark.sh
	{ cat $<; cd $(@D)/root && find . | ../../crosscheck/busybox cpio -o -H newc -R 0:0 2>/dev/null; } >$@

.PHONY: bench
bench: ## compare run times with other tools and the targets; KUT=FILE adds kvm-unit-tests' pmu.efi, PARTS selects benchmarks
	@tools/need-packages $(PACKAGES_RUN) $(PACKAGES_CROSSCHECK) perl
	@$(submake) -s all build/bench/profiler.so build/bench/empty.efi build/bench/initramfs
	@$(BENCH)/run $(PARTS)
