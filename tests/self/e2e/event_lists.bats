#!/usr/bin/env bats
# Tests --events with Intel's and Linux's event trees: their fields, and the CPUs to which each list applies.

load common

# write_intel_list PATH EVENTS
write_intel_list() {
	mkdir -p "perfmon/${1%/*}"
	printf '{"Header": {"Version": "1"}, "Events": [%s]}\n' "$2" >"perfmon/$1"
}

# write_linux_list DIRECTORY EVENTS
write_linux_list() {
	mkdir -p "$LINUX/$1"
	printf '\xef\xbb\xbf[%s, {"MetricName": "ipc"}]\r\n' "$2" >"$LINUX/$1/core.json"
	echo '{"Summary": "metric groups"}' >"$LINUX/$1/metricgroups.json"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	LINUX=pmu-events/arch/x86
	write_intel_list LNL/events/p.json '
		{"EventName": "BR.COND", "EventCode": "0xc4", "UMask": "0x11", "UMaskExt": "0X01", "Counter": "5"},
		{"EventName": "P_ONLY", "EventCode": "0xc0", "UMask": "0x00", "Counter": "0,1"},
		{"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01", "Counter": "Fixed counter 0"}'
	write_intel_list LNL/events/e.json '
		{"EventName": "BR.COND", "EventCode": "0xc4", "UMask": "0x7e", "Counter": "6,7"},
		{"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01", "Counter": "Fixed counter 0"}'
	write_intel_list SKX/events/core.json '{"EventName": "BR.COND", "EventCode": "0xc4", "UMask": "0x01"}'
	printf '%s\r\n' 'Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name' \
		'GenuineIntel-6-55-[01234],V1,/SKX/events/core.json,core,,,' '' \
		'GenuineIntel-6-55-[01234],V1,/SKX/events/uncore.json,uncore,,,' \
		'GenuineIntel-6-8F,V1,/SPR/events/missing.json,core,,,' \
		'GenuineIntel-6-BD,V1,/LNL/events/e.json,hybridcore,0x20,0x000003,Atom' \
		'GenuineIntel-6-BD,V1,/LNL/events/p.json,hybridcore,0x40,0x000003,Core' >perfmon/mapfile.csv

	write_linux_list amdzen3 '{"EventName": "ret", "EventCode": "0xc2", "BriefDescript6ion": "text"}'
	write_linux_list amdzen4 '{"EventName": "ret", "EventCode": "0x1c1"},
		{"EventName": "l3", "EventCode": "0x4", "Unit": "L3PMC"}'
	write_linux_list arrowlake '{"EventName": "hybrid", "EventCode": "0x11", "UMask": "0x111", "Unit": "cpu_core"},
		{"EventName": "hybrid", "EventCode": "0x22", "Unit": "cpu_atom"},
		{"EventName": "hybrid", "EventCode": "0x33", "Unit": "cpu_lowpower"}'
	printf '%s\n' 'Family-model,Version,Filename,EventType' 'GenuineIntel-6-C[56],v1,arrowlake,core' \
		'AuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]]),v1,amdzen3,core' \
		'AuthenticAMD-25-[[:xdigit:]]+,v1,amdzen4,core' >"$LINUX/mapfile.csv"
}

# expect_encoding DIRECTORY EVENTS EXPECTED: the image's pmutest.cfg contains EXPECTED.
expect_encoding() {
	"$PMUTEST" image -o a.img --events "$1" event="$2"
	run mtype -i a.img@@1M ::pmutest.cfg
	rm a.img
	expect_output "$3"
}

# expect_terms FIELDS EXPECTED [MODIFIERS]: an event with the JSON members FIELDS is encoded as EXPECTED.
expect_terms() {
	write_intel_list SKX/events/core.json "{\"EventName\": \"X\", $1}"
	run -0 "$PMUTEST" image -o a.img --events perfmon/SKX "event=X${3:+:$3}"
	run mtype -i a.img@@1M ::pmutest.cfg
	rm a.img
	expect_output "cpu/name=X,cpuid=GenuineIntel-6-55:0..4,$2/${3-}"
}

# expect_field_refusal FIELDS MESSAGE [MODIFIERS]
expect_field_refusal() {
	write_intel_list SKX/events/core.json "{\"EventName\": \"X\", $1}"
	expect_refusal "$2" image -o a.img --events perfmon/SKX "event=X${3:+:$3}"
	expect_output SKX/events/core.json
}

@test "each core type gets its own encoding and counters from Intel's tree" {
	boot_qemu --cpu lunarlake --events perfmon event=br.cond,INST_RETIRED.ANY workload=countdown iterations=1000 expect=br.cond:1
	expect_verdict PASS
	expect_log 'cpus=0 case=1 event=br.cond .* counters=0x20 select=0x100004311c4'
	expect_log 'cpus=1 case=1 event=br.cond .* counters=0x40 select=0x437ec4'
	expect_log 'cpus=1 case=2 event=INST_RETIRED.ANY .* per_iteration=2.000 .* counters=0x100000000 '
}

@test "an image refuses a list that is for another CPU or core type" {
	"$PMUTEST" image -o zen3.img --events "$LINUX/amdzen3" event=ret finish=poweroff
	boot_qemu --smp 1 --cpu zen4 --image zen3.img
	expect_verdict REFUSED
	expect_output "'ret': it has no usable encoding for this CPU, AuthenticAMD-25-11:1"
	boot_qemu --cpu lunarlake --events perfmon event=P_ONLY
	expect_verdict REFUSED
	expect_output 'GenuineIntel-6-BD:1@20000003'
}

@test "run reads only the lists of the modelled CPU, and refuses another CPU's before it boots" {
	run -0 "$PMUTEST" run --dry-run --cpu zen4 --events pmu-events event=ret
	expect_output 'cpu/name=ret,cpuid=AuthenticAMD-25-11,event=0x1c1,umask=0x0/'
	expect_refusal 'is for AuthenticAMD-25-11' run --cpu zen4 --events "$LINUX/amdzen3" event=ret
	expect_refusal 'is for AuthenticAMD-25-1' run --events perfmon event=BR.COND
	expect_refusal 'SPR/events/missing.json, which does not exist' run --cpu sapphirerapids --events perfmon event=BR.COND
}

@test "a tree or one CPU's directory gives the CPUs of each encoding; the first matching row wins" {
	local directory zen3='cpuid=AuthenticAMD-25-0..F+20..2F+40..5F,event=0xc2,umask=0x0'
	local zen4='cpuid=AuthenticAMD-25-10..1F+30..3F+60..FF,event=0x1c1,umask=0x0'

	for directory in pmu-events pmu-events/arch "$LINUX/"; do
		expect_encoding "$directory" ret:u,cycles "cpu/name=ret,$zen3,$zen4/u,cycles"
	done
	ln -s "$LINUX/amdzen4" link
	expect_encoding link '{ret,cycles}' "{cpu/name=ret,$zen4/,cycles}"
	expect_encoding link cpu/ret,period=1000/k,cpu/r1,name=ret/ "cpu/name=ret,$zen4,period=1000/k,cpu/r1,name=ret/"
	expect_encoding perfmon/LNL/events cpu_atom/BR.COND/ 'cpu/name=BR.COND,cpuid=GenuineIntel-6-BD@20000003,event=0xc4,umask=0x7e,counters=0xc0/'
	expect_encoding pmu-events hybrid 'C5..C6@40,event=0x11,umask=0x111,cpuid=GenuineIntel-6-C5..C6@20000003,event=0x22,umask=0x0,cpuid=GenuineIntel-6-C5..C6@20000002,event=0x33'
	expect_refusal 'is not defined for cpu_atom' image -o a.img --events perfmon event=cpu_atom/P_ONLY/
	expect_refusal 'unit L3PMC' image -o a.img --events pmu-events event=l3
	expect_refusal "'rett': no such event" image -o a.img --events pmu-events event=rett
}

@test "every field that changes what is counted becomes a term" {
	expect_terms '"EventCode": "0x0E", "UMask": 1, "UMask2": "0x80", "CounterMask": "010", "Invert": "1", "EdgeDetect": "1",
		"AnyThread": "1", "Equal": "1", "TakenAlone": "1", "MSRIndex": "0", "MSRValue": "0x00", "Future": "0"' \
		event=0xe,umask=0x8001,cmask=10,inv=1,edge=1,any=1,eq=1,alone=1
	expect_terms '"EventCode": "1", "Counter": "0,1,2,3", "CounterHTOff": "0,1,2,3,4,5,6,7"' event=0x1,umask=0x0,counters=0xff
	expect_terms '"EventCode": "1", "Counter": "0,1,2,3", "PEBScounters": "1"' event=0x1,umask=0x0,counters=0x2 pp
	expect_terms '"EventCode": "1", "PEBS": "2"' event=0x1,umask=0x0,pebs_only=1
	expect_terms '"UMask": "0x5", "Counter": "36"' event=0x0,umask=0x5
	write_linux_list amdzen3 '{"EventName": "CPU_CLK_UNHALTED.THREAD_ANY", "AnyThread": "1", "Counter": "Fixed counter 2"}'
	expect_encoding "$LINUX/amdzen3" cpu_clk_unhalted.thread_any event=0x0,umask=0x2,any=1/
}

@test "an event that pmutest cannot program is refused with its file and cause" {
	expect_field_refusal '"EventCode": "0xB7, 0xBB", "MSRIndex": "0x1a6,0x1a7"' 'needs MSR 0x1a6'
	expect_field_refusal '"EventCode": "0xB7, 0xBB"' 'EventCode "0xB7, 0xBB"'
	expect_field_refusal '"EventCode": "1", "MSRValue": "0x10"' 'MSRValue "0x10"'
	expect_field_refusal '"EventCode": "1", "UMask3": "0x1"' 'UMask3 "0x1", a field that pmutest does not implement'
	expect_field_refusal '"EventCode": "1", "CollectPEBSRecord": "0"' 'does not support PEBS' p
	expect_field_refusal '"UMask": "0x6"' 'no event code'
}

@test "a malformed list is refused with its file and field" {
	expect_field_refusal '"EventCode": "c4"' 'EventCode is "c4"'
	expect_field_refusal '"EventCode": ""' 'EventCode is ""'
	expect_field_refusal '"EventCode": "1", "UMaskExt": "0x100"' 'UMaskExt is "0x100"; expected a number from 0 to 0xff'
	expect_field_refusal '"EventCode": "1", "Invert": -1' 'Invert is -1'
	expect_field_refusal '"EventCode": "1", "CounterMask": [1]' 'CounterMask is [1]'
	expect_field_refusal '"EventCode": "1", "Counter": "0-3"' 'Counter is "0-3"'
	expect_field_refusal '"EventCode": "1", "Unit": 3' 'Unit is 3'
	expect_field_refusal '"EventCode": "1"}, {"EventName": 7' 'EventName is 7'
	expect_field_refusal '"EventCode": "1"}, {"EventName": "x", "EventCode": "2"' 'defined twice'
	write_linux_list amdzen3 '{"EventName": "x", "EventCode": "1", "Unit": "cpu_atom"}, {"EventName": "x", "EventCode": "2"}'
	expect_refusal 'with and without a core type' image -o a.img --events pmu-events event=x
	expect_field_refusal '"EventCode": "1"}, 3, {"a": 1' 'element 1'
	expect_field_refusal '"EventCode": ' 'cannot read the event list'
	expect_refusal 'holds no JSON event list' image -o a.img --events . event=X
}

@test "a malformed mapfile is refused with its line and column" {
	local row

	for row in 'GenuineIntel-6-(8F,V1,a,core|Family-model is' '6-8F,V1,a,core|Family-model is' 'GenuineIntel-6-8F,a|the row is' \
		'GenuineIntel-6-8F,V1,,core|Filename is' 'GenuineIntel-6-8F,V1,a,hybridcore|Core Type is' \
		'GenuineIntel-6-8F,V1,a,hybridcore,0x20,x|Native Model ID is'; do
		printf 'Family-model,Version,Filename,EventType\n%s\n' "${row%|*}" >perfmon/mapfile.csv
		expect_refusal "mapfile.csv line 2: ${row#*|}" image -o a.img --events perfmon event=X
	done
}

@test "without a mapfile, Intel's files are refused and other lists give a warning" {
	rm perfmon/mapfile.csv "$LINUX/mapfile.csv"
	expect_refusal 'no mapfile.csv names' image -o a.img --events perfmon/LNL/events event=BR.COND
	run -0 "$PMUTEST" image -o b.img --events "$LINUX/amdzen3" event=ret
	expect_output 'warning: no mapfile.csv names'
	expect_encoding "$LINUX/arrowlake" cpu_core/hybrid/ 'cpu/name=hybrid,cpuid=@40,event=0x11,umask=0x111/'
}

@test "encodings that exceed the size of event= are refused with the limit" {
	expect_refusal 'the limit is 3071' image -o a.img --events perfmon "event=$(printf 'BR.COND,%.0s' {1..16})"
}
