#!/usr/bin/env bats
# Runs the fuzz targets of tests/self/fuzz with a fixed seed. `make fuzz` searches for new inputs.

load common

# run_fuzzer NAME RUNS
run_fuzzer() {
	run -0 timeout 120 "$ROOT/build/fuzz/$1" -seed=1 -runs="$2" -rss_limit_mb=2048 \
		-dict="$ROOT/tests/self/fuzz/$1.dict" -artifact_prefix="$BATS_TEST_TMPDIR/"
	expect_output "Done $2 runs"
}

@test "any text is refused with a cause, or gives options that read back as they are printed" {
	run_fuzzer options 20000
}

@test "no firmware table makes a parser read out of bounds" {
	run_fuzzer tables 20000
}
