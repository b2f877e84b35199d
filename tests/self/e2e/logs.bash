# shellcheck shell=bash
# Generates synthetic logs for the tests of `report` and `compare`. They describe no real machine.

SAMPLE=${BASH_SOURCE[0]%/*}/logs/sample.tap

# These sed scripts are arguments for print_sample_log.
# shellcheck disable=SC2034
{
	FAILING='s/^ok 1 .*/# failed: test=count.instructions cpus=3 counter=2 check=instructions expected=2000000 observed=2000002\
# where: cpu=3 apic=6 socket=0 core=3 thread=0\
# source: test=count.instructions text="Intel SDM vol. 3, 20.2"\
not &/'
	KNOWN='s/^ok 5 .*/& # KNOWN erratum 1 loses samples/; s/=not-observed/=observed/'
	UNTESTED='/^# pmu:/a # untested: feature=pebs cpus=0-11 cause=firmware reason="PEBS is <unavailable>"'
	INCONCLUSIVE='s/^ok 1 .*/& # SKIP inconclusive: SMIs hit every window/'
}

# update_verdict_line: copies a log from standard input, recomputing its verdict, result counts and checksum.
update_verdict_line() {
	perl -MCompress::Zlib -ne '
		BEGIN { @kinds = qw(pass fail known skip inconclusive); %count = map { $_ => 0 } @kinds }
		chomp;
		$result = $count{fail} ? "FAIL" : $count{inconclusive} ? "INCOMPLETE" : "PASS";
		if (/^# verdict:/) {
			s/result=\S+/result=$result/;
			s/ $kind=\d+/ $kind=$count{$kind}/ while $kind = pop @kinds;
			s/crc32=\w+/sprintf "crc32=%08x", $crc/e;
		} elsif (/ run\.complete$/) {
			$_ = "not $_" if $result eq "INCOMPLETE";
		} elsif (/^(not )?ok /) {
			$count{$1 ? "fail" : /# SKIP inconclusive/ ? "inconclusive" : /# SKIP/ ? "skip" : /# KNOWN/ ? "known" : "pass"}++;
		}
		$crc = crc32($_, $crc);
		print "$_\n"'
}

# print_sample_log [SED-SCRIPT]...: prints a valid log that differs from the sample by those edits.
print_sample_log() {
	local IFS=$'\n'

	sed -e "$*" "$SAMPLE" | update_verdict_line
}

# write_sample_logs COUNT: writes 1.log to COUNT.log. Machine 7 fails, 5 has an outlier rate, 3 has an erratum, and
# 2 has different microcode.
write_sample_logs() {
	local -A edits=([7]=$FAILING [5]='s/=0\.95./=0.500/' [3]=$KNOWN [2]='s/0x2006b06/0x2007006/')
	local i

	for ((i = 1; i <= $1; i++)); do
		print_sample_log "s/rack 4/node $i/; s/=0\.950/=0.95$((i % 4))/" "${edits[$i]-}" >"$i.log"
	done
}
