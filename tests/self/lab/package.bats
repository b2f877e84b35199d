#!/usr/bin/env bats
# Tests `make install` and the Debian package. Each builds from a clone of HEAD that is deleted before the run.
# shellcheck disable=SC2034,SC1091 # the completion reads COMP_*

load ../e2e/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	git clone -q "file://$ROOT" clone
	unset MAKEFLAGS MAKELEVEL
}

expect_working_installation() {
	rm -rf clone
	PMUTEST=$PWD/$1/bin/pmutest
	boot_qemu tests=count.instructions
	expect_verdict PASS
	"$PMUTEST" image --output a.img
	[[ -z $(man --warnings -M "$1/share/man" pmutest 2>&1 >/dev/null) ]]
}

# expect_completion LINE WORD: fails unless completion at the end of LINE offers WORD.
expect_completion() {
	COMP_LINE="$PMUTEST $1" COMP_POINT=$((${#PMUTEST} + 1 + ${#1}))
	read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	_pmutest 2>/dev/null || true
	output=" ${COMPREPLY[*]} "
	expect_output " $2 "
}

@test "make install gives a working command with bash completion" {
	make -s -j2 -C clone install PREFIX="$PWD/prefix"
	expect_working_installation prefix
	source /usr/share/bash-completion/bash_completion || true
	source prefix/share/bash-completion/completions/pmutest
	expect_completion re report
	expect_completion 'run --fa' --fault
	expect_completion 'run --cpu z' zen4
	expect_completion 'run eff' effort=
	expect_completion 'image tests=count.in' count.instructions
	expect_completion 'report --format j' junit
}

@test "the Debian package passes lintian and gives a working command" {
	(cd clone && dpkg-buildpackage --no-sign --build=binary)
	lintian --fail-on error,warning pmutest_*.deb
	[[ $(dpkg-deb --field pmutest_*.deb Version) == "$("$PMUTEST" --version | cut -d ' ' -f 2)" ]]
	dpkg-deb --extract pmutest_*.deb root
	expect_working_installation root/usr
	[[ -s root/usr/share/bash-completion/completions/pmutest ]]
}
