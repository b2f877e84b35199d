#!/usr/bin/env bats
# These tests check the source tree's layer order and the links in the installed manual.

load common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# create_source_tree creates the directories that check-includes reads.
create_source_tree() {
	mkdir -p boot kernel/{lib,cpu,console,nmi,pmu,measure,harness,log,modes} tools/model \
		tests/workloads tests/suites/{common,count,errata,ibs}
}

# expect_violation FILE LINE checks that check-includes rejects FILE if it consists of LINE.
expect_violation() {
	echo "$2" >"$1"
	run -1 "$ROOT/tools/check-includes" .
	expect_output "$1:1:"
	rm "$1"
}

@test "check-includes rejects an include of a higher layer" {
	create_source_tree
	echo '#include "cpu/x86.h"' >kernel/nmi/good.c
	echo '#include "workloads/walk.h"' >kernel/modes/good.c
	"$ROOT/tools/check-includes" .
	expect_violation kernel/lib/bad.c '#include "cpu/x86.h"'
	expect_violation kernel/pmu/bad.c '#include "measure/exact.h"'
	expect_violation kernel/measure/bad.c '#include "harness/test.h"'
	expect_violation kernel/measure/bad.h 'struct test;'
	expect_violation kernel/harness/bad.c '#include "log/log.h"'
	expect_violation kernel/log/bad.c '#include "modes/soak.h"'
	expect_violation kernel/modes/bad.c '#include "suites/common/intel.h"'
	expect_violation kernel/cpu/bad.c '#include "boot_info.h"'
	expect_violation kernel/nmi/bad.c '#include "cpu/internal.h"'
	expect_violation kernel/harness/bad.c '#include <efi.h>'
	expect_violation tests/workloads/bad.c '#include "harness/test.h"'
	expect_violation tools/model/bad.c '#include "pmu/errata.h"'
}

@test "check-includes permits only the listed includes between suites" {
	create_source_tree
	printf '#include "%s"\n' suites/{common/intel,errata/amd,ibs/stream}.h workloads/walk.h >tests/suites/errata/good.c
	"$ROOT/tools/check-includes" .
	expect_violation tests/suites/ibs/bad.c '#include "suites/errata/amd.h"'
	expect_violation tests/suites/count/bad.c '#include "suites/ibs/stream.h"'
	expect_violation tests/suites/count/bad.c '#include "../ibs/stream.h"'
	expect_violation tests/suites/errata/bad.c '#include "suites/count/exact.h"'
	expect_violation tests/suites/common/bad.c '#include "suites/ibs/stream.h"'
	expect_violation tests/suites/count/bad.c '#include "log/log.h"'
}

@test "every link of the installed manual resolves to an existing file and heading" {
	MAKEFLAGS='' make -s -C "$ROOT" -o build/pmutest -o build/pmutest.efi -o build/pmu-model.so install PREFIX="$PWD"
	grep -rHoP '\]\(\K[^)]+' --include='*.md' share/doc/pmutest >links
	[[ -s links ]]
	while IFS=':#' read -r page file heading; do
		target=${page%/*}/${file:-${page##*/}}
		echo "$page links to $target#$heading"
		[[ -f $target ]]
		[[ -z $heading ]] || grep -qixE "#+ \`?${heading//-/[ -]}\`?" "$target"
	done <links
}
