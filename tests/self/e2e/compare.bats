#!/usr/bin/env bats

load common
load logs

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	print_sample_log >old.log
}

# compare_edited_log STATUS SED-SCRIPT...: compares the sample with an edited one.
compare_edited_log() {
	print_sample_log "${@:2}" >new.log
	run "-$1" "$PMUTEST" compare old.log new.log
}

@test "measurement noise and a new label are not reported as changes" {
	compare_edited_log 0 's/=0.950/=0.957/; s/unique=700/unique=730/; s/16:900 32:57/16:400 32:557/; s/rack 4/rack 5/'
	expect_output 'NO REGRESSION: 0 worse, 0 changed'
}

@test "a run with firmware=exit can be compared with one without" {
	compare_edited_log 1 "$FAILING" 's/effort=quick/& firmware=exit/'
	expect_output 'regression: count.instructions: pass -> fail'
}

@test "microcode, firmware and measurements are shown, and are no regression" {
	compare_edited_log 0 's/0x2006b06/0x2007006/; s/BIOS 1.0/BIOS 2.0/; s/=0.950/=0.700/; s/16:900 32:57/512:900/'
	expect_output 'microcode: 0x2006b06 -> 0x2007006'
	expect_output 'firmware: BIOS 1.0 -> BIOS 2.0'
	expect_output 'bench.rand_switch misses_per_iteration: 0.950 -> 0.700'
	expect_output 'name=skid median: about 16 -> about 512'
}

@test "a result that gets worse is a regression" {
	compare_edited_log 1 "$FAILING"
	expect_output 'regression: count.instructions: pass -> fail'
	expect_output 'observed=2000002'
	compare_edited_log 1 "$INCONCLUSIVE"
	expect_output 'regression: count.instructions: pass -> inconclusive'
}

@test "a listed erratum that is observed is a change, and no regression" {
	compare_edited_log 0 "$KNOWN"
	expect_output 'changed: errata.sample: pass -> known'
	expect_output 'status: not-observed -> observed'
}

@test "a workaround test that skips is no regression only if microcode fixed its erratum" {
	local workaround='s/^ok 6 .*/ok 6 errata.sample_workaround/'
	local skip='s/^ok 6 .*/& # SKIP needs a part that has the erratum/'

	print_sample_log "$KNOWN" "$workaround" >old.log
	compare_edited_log 0 "$workaround" "$skip" 's/listed=yes/listed=fixed/'
	expect_output 'changed: errata.sample_workaround: pass -> skip'
	compare_edited_log 1 "$workaround" "$skip"
	print_sample_log "$workaround" 's/errata.sample\b/errata.other/' >old.log
	compare_edited_log 0 "$workaround" "$skip" 's/errata.sample\b/errata.other/'
}

@test "a failure that spreads to another CPU, counter or check is a regression" {
	print_sample_log "$FAILING" >old.log
	compare_edited_log 0 "$FAILING" 's/observed=2000002/observed=2000009/'
	expect_output '0 worse, 0 changed'
	compare_edited_log 1 "$FAILING" 's/cpus=3 counter/cpus=2-4 counter/'
	expect_output 'regression: count.instructions: now also fails on cpus=2,4 counter=2 check=instructions'
	run -0 "$PMUTEST" compare new.log old.log
	expect_output 'changed: count.instructions: no longer fails on cpus=2,4 counter=2'
	compare_edited_log 1 "$FAILING" 's/counter=2/counter=5/'
	expect_output 'now also fails on cpus=3 counter=5'
	compare_edited_log 1 "$FAILING" 's/check=instructions/check=dead/'
	expect_output 'now also fails on cpus=3 counter=2 check=dead'
	compare_edited_log 1 "$FAILING" 's/# where/# omitted: test=count.instructions failures=2 cpus=7\n&/'
	expect_output 'now also fails on cpus=7 (failures omitted'
	mv new.log old.log
	compare_edited_log 0 "$FAILING" 's/cpus=3 counter/cpus=3,7 counter/'
}

@test "minimum and maximum metrics are not compared" {
	local keys=(most fewest most_lag least_lag least_latency most_in_one_interrupt skid_min skid_max)

	print_sample_log "s/miscredited=0/& ${keys[*]/%/=1} almost=1/" >old.log
	compare_edited_log 0 "s/miscredited=0/& ${keys[*]/%/=9000} almost=9000/"
	expect_output 'almost: 1 -> 9000'
	expect_output '0 worse, 1 changed'
}

@test "untested features are listed" {
	compare_edited_log 0 "$UNTESTED"
	expect_output 'changed: untested new: feature=pebs cpus=0-11 cause=firmware'
	run -0 "$PMUTEST" compare new.log old.log
	expect_output 'changed: untested gone: feature=pebs'
	run -0 "$PMUTEST" compare new.log new.log
	expect_output 'still untested: feature=pebs'
}

@test "a test that no longer runs is a regression" {
	compare_edited_log 1 's/^ok 4 .*/& # SKIP needs PEBS/'
	expect_output 'regression: pebs.demux: pass -> skip'
	compare_edited_log 1 's/pebs.demux/pebs.other/'
	expect_output 'regression: pebs.demux: pass -> not run'
}

@test "fewer counters, CPUs or features are a regression" {
	compare_edited_log 1 's/general=8/general=7/'
	expect_output 'regression: pmu general: 8 -> 7'
	compare_edited_log 1 's|counters=11/|counters=10/|'
	expect_output 'regression: counters tested: 11/11 -> 10/11'
	compare_edited_log 1 's|12/12|6/6|'
	expect_output 'regression: cpus tested: 12/12 -> 6/6'
	compare_edited_log 1 's/lbr=32/lbr=0/'
}

@test "an improvement or an unchanged failure is not a regression" {
	print_sample_log "$FAILING" "$KNOWN" 's/general=8/general=4/' >old.log
	compare_edited_log 0 ''
	expect_output 'changed: count.instructions: fail -> pass'
	compare_edited_log 0 "$FAILING"
}

@test "different options or a damaged log cannot be compared" {
	compare_edited_log 3 "$FAILING" 's/effort=quick/effort=full tests=count.*/'
	expect_output 'effort: quick -> full'
	expect_output 'tests: (none) -> count.*'
	sed 's/events=2/events=/' old.log >new.log
	run -3 "$PMUTEST" compare new.log old.log
	expect_output 'new.log: the log is damaged'
	run -3 "$PMUTEST" compare old.log /dev/null
}

@test "usage errors exit with status 2" {
	expect_refusal 'two logs' compare old.log
	expect_refusal 'No such file' compare missing.log old.log
}
