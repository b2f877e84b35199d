# shellcheck shell=bash
# Defines the benchmark's Linux experiments. The guest loads this file together with the crosscheck's experiments.

run_plain() {
	/workloads
}

run_counting() {
	perf stat --output=counts --event=instructions,branches,cycles /workloads
}

run_caches() {
	perf stat --output=counts --event=instructions,cache-references,cache-misses,dTLB-load-misses /workloads
}

sample_workloads() {
	perf record --no-buildid --no-buildid-cache --no-bpf-event --synth=no --output=/tmp/perf.data "$@" /workloads
}

run_overflows() {
	sample_workloads --event=instructions --count=100003
}

run_ibs() {
	sample_workloads --event=ibs_op/cnt_ctl=1/ --count=100000
}
