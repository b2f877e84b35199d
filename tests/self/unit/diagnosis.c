/* These cases test the diagnosis of a run's failures, and the decoding of their registers. */
#include "harness/diagnosis.h"
#include "log/register_fields.h"

#include "case.h"

#define CPU_COUNT 4
#define EXCESS	  " expected=10 observed=11"
#define DEFICIT	  " expected=10.. observed=0"

struct failure {
	unsigned test_index, cpu;
	const char *fields;
};

static void assert_diagnosis(const char *expected, const struct failure *failures)
{
	struct test_failures tests[8] = { 0 };
	struct diagnosis diagnosis;
	TEXT(text, 256);

	for (; failures->fields; failures++) {
		struct failure_summary summary = { 0 };

		failure_summary_add(&summary, failures->fields);
		test_failures_add(&tests[failures->test_index], failures->cpu, &summary);
	}
	if (decide_diagnosis(tests, ARRAY_SIZE(tests), CPU_COUNT, &diagnosis)) {
		text_add_cpuset(&text, &diagnosis.cpus);
		text_add_diagnosis_subjects(&text, &diagnosis);
		text_add(&text, ": ");
		text_add_diagnosis_sentence(&text, &diagnosis);
	}
	assert_string_equal(text.data, expected);
}

#define ASSERT_DIAGNOSIS(expected, ...) \
	assert_diagnosis(expected, (const struct failure[]){ __VA_ARGS__, { 0 } })

CASE(finds_shared_counter_and_omits_default_ring)
{
	ASSERT_DIAGNOSIS("1 counter=2: every failure is an excess on this counter; no other CPU fails",
			 { 0, 1, " counter=2 event=a ring=0" EXCESS },
			 { 5, 1, " counter=2 event=b ring=0" EXCESS });
}

CASE(counts_tests_that_name_no_counter_or_another)
{
	ASSERT_DIAGNOSIS(
		"0-1 counter=fixed1: in 2 of 3 failed tests, every failure is a deficit on this counter; "
		"the remaining failures name no counter",
		{ 0, 0, " counter=fixed1" DEFICIT }, { 1, 1, " counter=fixed1" DEFICIT },
		{ 2, 2, " active_counter=3 note=\"a \\\" counter=3\"" EXCESS });
	ASSERT_DIAGNOSIS("0-1 counter=3: in 2 of 3 failed tests, every failure is on this counter",
			 { 0, 0, " counter=3" DEFICIT }, { 1, 1, " counter=3" EXCESS },
			 { 2, 0, " counter=3" EXCESS }, { 2, 0, " counter=4" EXCESS });
}

CASE(finds_shared_event_ring_or_cpu)
{
	ASSERT_DIAGNOSIS("0-1 event=a: every failure is with this event",
			 { 0, 0, " counter=0 event=a expected=0x0 observed=0x2" },
			 { 1, 1, " counter=1 event=a expected=yes observed=no" });
	ASSERT_DIAGNOSIS("0-1 ring=3: every failure is an excess in this ring",
			 { 0, 0, " event=a ring=3" EXCESS },
			 { 1, 1, " event=b ring=3 expected=..5 observed=6" });
	ASSERT_DIAGNOSIS("2: every failure is on this CPU", { 0, 2, " counter=0" EXCESS },
			 { 1, 2, " counter=1" DEFICIT });
}

CASE(gives_no_diagnosis_for_one_test_or_unrelated_failures)
{
	ASSERT_DIAGNOSIS("", { 0, 1, " counter=1" EXCESS }, { 0, 1, " counter=1" EXCESS });
	ASSERT_DIAGNOSIS("", { 0, 0, " counter=0" EXCESS }, { 1, 1, " counter=1" EXCESS });
	ASSERT_DIAGNOSIS("", { 0, 0, " counter=1" EXCESS }, { 1, 1, " counter=1" EXCESS }, { 2, 0, EXCESS },
			 { 3, 0, EXCESS });
	ASSERT_DIAGNOSIS("", { 0, 0, " ring=0" EXCESS }, { 1, 1, " ring=0" EXCESS },
			 { 2, 0, " ring=3" EXCESS });
	ASSERT_DIAGNOSIS("", { 0, 0, EXCESS }, { 0, 1, EXCESS }, { 0, 2, EXCESS }, { 0, 3, EXCESS },
			 { 1, 0, EXCESS });
}

static void assert_decoded(enum architecture architecture, const char *fields, const char *expected)
{
	TEXT(text, 256);

	text_add_decoded_registers(&text, fields, architecture);
	assert_string_equal(text.data, expected);
}

CASE(decodes_event_select_by_vendor)
{
	assert_decoded(ARCH_AMD, " select=0x100430120",
		       " select_fields=EVENT:0x20,UMASK:0x1,USR,OS,EN,EVENT_HIGH:0x1");
	assert_decoded(ARCH_INTEL, " select=0x41004000c4", " select_fields=EVENT:0xc4,EN,IN_TX,bit38");
	assert_decoded(ARCH_INTEL, " enable=0x1 select=0x5", "");
}

CASE(names_msrs_and_differing_bits)
{
	assert_decoded(ARCH_INTEL, " expected=0x200000001 observed=0x4000000000000003 msr=0x38e",
		       " msr_name=PERF_GLOBAL_STATUS missing_bits=FIXED1 extra_bits=PMC1,OVF_BUFFER");
	assert_decoded(ARCH_AMD, " msr=0xc0010206 written=0x40000",
		       " msr_name=AMD_PERF_CTL3 written_fields=EDGE");
	assert_decoded(ARCH_AMD, " read_msr=0xc0010207 msr=0x1", " read_msr_name=AMD_PERF_CTR3");
	assert_decoded(ARCH_AMD, " expected=0x0 observed=0x100000000", " extra_bits=bit32");
	assert_decoded(ARCH_AMD, " expected=0x401fff observed=0x402000", "");
	assert_decoded(ARCH_AMD, " expected=1 observed=3", "");
}
