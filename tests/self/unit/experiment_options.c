/* These tests cover experiment options: perf's event syntax, bounds, and each vendor's planning rules. */
#include "case.h"

#include <stdio.h>

#include "modes/experiment/experiment.h"
#include "pmu/amd/ibs.h"
#include "pmu/intel/pebs.h"
#include "pmu/intel/regs.h"

#define ROUNDS 20000

static struct options options;
static struct experiment experiment;
static struct event_plan plans[MAX_EVENTS];
static char error_message[512];

static const struct event_spec *const first = experiment.specs.items;

const struct workload *get_workload(size_t index)
{
	static const struct workload workload = { .name = "rand_switch" };

	return index ? NULL : &workload;
}

static const struct pmu_driver amd_planner = { .plan_event = amd_plan_event };
static const struct pmu_driver intel_planner = { .plan_event = intel_plan_event };

static struct pmu make_zen_pmu(enum core core, unsigned family, unsigned model)
{
	struct pmu pmu = {
		.cpu_info = { .architecture = ARCH_AMD, .family = family, .model = model, .core = core },
		.driver = &amd_planner,
		.present = BITS(5, 0),
		.usable = BITS(5, 0),
		.merge_select = AMD_EVENT(0xfff, 0),
		.min_period = 2,
		.ibs = true,
		.brs = core == CORE_ZEN3,
		.amd.ibs_caps = core == CORE_ZEN4 ? 0xbff : 0x3ff,
	};

	pmu.event[EV_CYCLES] = (struct event){ 0x76, pmu.present };
	pmu.event[EV_INSTRUCTIONS] = (struct event){ 0xc0, pmu.present };
	pmu.event[EV_BRANCHES] = (struct event){ 0xc2, pmu.present };
	pmu.event[EV_TAKEN] = (struct event){ 0xc4, pmu.present };
	pmu.event[EV_FAR] = (struct event){ 0xc6, pmu.present };
	pmu.event[EV_FLOPS] = (struct event){ 0xff03, pmu.present & EVEN_COUNTERS };
	return pmu;
}

static struct pmu make_milan_pmu(void)
{
	return make_zen_pmu(CORE_ZEN3, 0x19, 0x01);
}

static struct pmu make_intel_pmu(enum core core, unsigned pebs_format)
{
	u64 counters = BITS(7, 0) | BITS(FIXED(2), FIXED(0));
	struct pmu pmu = {
		.cpu_info = { .vendor = "GenuineIntel",
			      .architecture = ARCH_INTEL,
			      .family = 6,
			      .core = core },
		.driver = &intel_planner,
		.present = counters,
		.usable = counters,
		.min_period = 32,
		.pebs = true,
		.intel = { .arch_events = BITS(6, 0),
			   .select_bits = BITS(33, 0),
			   .pebs_format = pebs_format,
			   .pebs_counters = core >= CORE_ICE_LAKE ? counters : BITS(3, 0) },
	};

	intel_find_events(&pmu);
	intel_find_precise_events(&pmu);
	return pmu;
}

/*
 * Parses `arguments`, and plans them unless `pmu` is NULL. A workload name with a dot is treated as an
 * existing file.
 */
static bool is_accepted(const struct pmu *pmu, const char *arguments)
{
	struct text error = text_init(error_message, sizeof(error_message));

	options_init(&options);
	assert_true(options_parse_arguments(&options, arguments, &error));
	return experiment_parse(&experiment, &options, strchr(options.workload, '.'),
				pmu ? &pmu->cpu_info : NULL, &error) &&
	       (!pmu || experiment_plan(&experiment, &options, pmu, plans, &error));
}

static void assert_accepted(const struct pmu *pmu, const char *arguments)
{
	if (!is_accepted(pmu, arguments))
		fail_msg("%s: %s", arguments, error_message);
}

static void assert_rejected(const struct pmu *pmu, const char *arguments, const char *expected_text)
{
	if (is_accepted(pmu, arguments) || !strstr(error_message, expected_text))
		fail_msg("%s: expected '%s', got '%s'", arguments, expected_text, error_message);
}

CASE(parses_names_codes_and_terms_like_perf)
{
	static const struct {
		const char *text;
		enum event_id event;
		u64 config, rings;
	} cases[] = {
		{ "event=cpu-cycles", EV_CYCLES, 0, EVTSEL_ALL_RINGS },
		{ "event=Branch-Instructions:u", EV_BRANCHES, 0, EVTSEL_USR },
		{ "event=dtlb-load-misses:k", EV_DTLB_MISSES, 0, EVTSEL_OS },
		{ "event=returns:uk", EV_RETURNS, 0, EVTSEL_ALL_RINGS },
		{ "event=r0c1", EV_RAW, 0xc1, EVTSEL_ALL_RINGS },
		{ "event=r5301C4:u", EV_RAW, 0x1c4, EVTSEL_USR },
		{ "event=cpu/r0x1000000c7/", EV_RAW, 0x1000000c7, EVTSEL_ALL_RINGS },
		{ "event=cpu/event=0x1c7/k", EV_RAW, 0x1000000c7, EVTSEL_OS },
		{ "event=cpu/event=196,umask=0x111/:u", EV_RAW, 0x100000011c4, EVTSEL_USR },
		{ "event=cpu/event=0xc2,umask=1,inv,cmask=16,edge=1,any=0/", EV_RAW, 0x108401c2,
		  EVTSEL_ALL_RINGS },
		{ "event=\" cpu/ branches , cmask = 2 /u , \"", EV_BRANCHES, 0x2000000, EVTSEL_USR },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_accepted(NULL, cases[i].text);
		assert_int_equal(experiment.specs.count, 1);
		assert_int_equal(first->event, cases[i].event);
		assert_int_equal(first->config, cases[i].config);
		assert_int_equal(first->rings, cases[i].rings);
	}
}

CASE(parses_labels_groups_and_rates)
{
	assert_accepted(
		NULL,
		"event=cpu/event=0xc4,name=ex_ret.brn,period=1e5/,{cycles,cpu/r1,inv/}:u,ibs_op/cnt_ctl/pp");
	assert_int_equal(experiment.specs.count, 4);
	assert_true(span_equals(first[0].label, "ex_ret.brn") && span_equals(first[2].label, "cpu/r1,inv/"));
	assert_int_equal(first[0].period, 100000);
	assert_true(first[1].group == BITS(2, 1) && first[2].group == BITS(2, 1) && !first[3].group);
	assert_true(first[1].rings == EVTSEL_USR && first[2].rings == EVTSEL_USR);
	assert_true(first[3].unit == UNIT_IBS_OP && first[3].cnt_ctl && first[3].precise == 2);

	assert_accepted(NULL, "event=cycles,cpu/branches,period=500/ freq=99");
	assert_true(first[0].freq == 99 && !first[1].freq && first[1].period == 500);
}

CASE(derives_defaults_from_given_options)
{
	assert_accepted(NULL, "workload=RAND_SWITCH");
	assert_true(experiment.specs.count == 4 && experiment.workload && experiment.ring == 3);
	assert_accepted(NULL, "period=1000");
	assert_true(experiment.specs.count == 1 && first->event == EV_CYCLES);
	assert_accepted(NULL, "event=cycles:k,branches:k");
	assert_int_equal(experiment.ring, 0);
	assert_accepted(NULL, "event=cycles:k,branches");
	assert_int_equal(experiment.ring, 3);
}

CASE(resolves_bounds_to_events)
{
	static const struct expected_range expected[] = {
		{ 0, 2900, 3100 },   { 1, 500, UINT64_MAX }, { 2, 0, 7000 },
		{ 3, 21000, 21000 }, { 2, 1, 1000000 },
	};

	assert_accepted(
		NULL,
		"event=branches,cpu/rc3,name=missed/,cpu/event=0xc4,umask=0/u expect=branch-instructions:2.9..3.1,"
		"MISSED:.5..,cpu/event=0xc4,umask=0/u:..7,instructions:u:21,rc4:u:0.0010..1e3");
	assert_int_equal(experiment.specs.count, 4);
	assert_int_equal(experiment.bound_count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_int_equal(experiment.bounds[i].event, expected[i].event);
		assert_int_equal(experiment.bounds[i].low, expected[i].low);
		assert_int_equal(experiment.bounds[i].high, expected[i].high);
	}
}

CASE(reports_cause_of_syntax_errors)
{
	static const char *const cases[][2] = {
		{ "event=cycles,brnaches", "event: 'brnaches': no such event; did you mean 'branches'?" },
		{ "event=ex_ret_brn_misp", "--events DIR" },
		{ "event=ibs_op", "did you mean 'ibs_op//'" },
		{ "event=r12345678123456789", "no such event" },
		{ "event=cycles:x", "there are u, k and p" },
		{ "event=cycles:pppp", "most precise" },
		{ "event=cpu/event=0xc4", "closing /" },
		{ "event=cpu//", "gives no event" },
		{ "event=cpu/event/", "needs a number" },
		{ "event=cpu/event=c4/", "needs a number" },
		{ "event=cpu/event=0x1000/", "at most 0xfff" },
		{ "event=cpu/event=1,ldlat=3/", "no term 'ldlat'" },
		{ "event=cpu/cycles,branches/", "two events" },
		{ "event=cpu/cycles,event=1/", "both an event's name and a code" },
		{ "event=cpu/cycles,name=/", "name= is empty" },
		{ "event=cpu/cycles,period=0/", "at least 1" },
		{ "event=cpu/cycles,period=9,freq=9/", "give one of them" },
		{ "event=ibs_fetch/cnt_ctl/", "no term 'cnt_ctl'" },
		{ "event=cpu_atom/cycles/", "cpus=" },
		{ "event=amd_df/event=1/", "the units are" },
		{ "event={cycles", "closing }" },
		{ "event={}", "group is empty" },
		{ "event={cycles,branches} period=99", "drop the braces" },
		{ "event=r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1", "more than 16" },
		{ "event=r1,r2,r3,r4,r5 period=99", "at most 4" },
		{ "event=cycles:k workload=own.bin", "ring 3" },
		{ "workload=randswitch", "did you mean 'rand_switch'" },
		{ "expect=branches", "EVENT:MIN..MAX" },
		{ "expect=branches:..", "EVENT:MIN..MAX" },
		{ "expect=branches:1-2", "EVENT:MIN..MAX" },
		{ "expect=branches:0.0001", "three decimals" },
		{ "expect=branches:3..2", "above the maximum" },
		{ "expect=:3", "on one event" },
		{ "expect=brunches:3", "expect: 'brunches': no such event" },
		{ "expect=cycles:3 period=99", "bounds are on counts" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_rejected(NULL, cases[i][0], cases[i][1]);
}

CASE(applies_1292_workaround_only_to_counted_events)
{
	struct pmu pmu = make_milan_pmu(), genoa = make_zen_pmu(CORE_ZEN4, 0x19, 0x11);

	assert_accepted(&pmu,
			"event=branches:u,cpu/event=0x1d0/,far-transfers,cpu/branches,period=9999/,flops");
	assert_int_equal(plans[0].constraint.select, 0x800000100c2);
	assert_true(plans[0].constraint.counters == BIT(2) && plans[0].workaround == &errata[AMD_1292]);
	assert_int_equal(plans[1].constraint.counters, BIT(2));
	assert_true(plans[2].constraint.counters == pmu.usable && !plans[2].workaround && !plans[2].erratum);
	assert_true(plans[3].constraint.select == 0x300c2 && plans[3].erratum == &errata[AMD_1292]);
	assert_true(plans[4].constraint.paired && plans[4].constraint.counters == (BIT(0) | BIT(2) | BIT(4)));
	assert_rejected(&pmu, "event={taken-branches,branches}", "amd_1292: count on counter 2");

	assert_accepted(&genoa, "event={taken-branches,branches}");
	assert_true(plans[0].constraint.counters == genoa.usable && !plans[0].workaround &&
		    !plans[0].erratum);

	pmu.usable &= ~BITS(3, 2) & ~BIT(5);
	assert_accepted(&pmu, "event=branches,r03");
	assert_true(!plans[0].workaround && plans[0].erratum == &errata[AMD_1292]);
	assert_int_equal(plans[1].constraint.counters, BIT(0));

	pmu = make_milan_pmu();
	pmu.cpu_info.hypervisor = true;
	assert_accepted(&pmu, "event=branches");
	assert_int_equal(plans[0].constraint.select, 0x300c2);
}

CASE(maps_precise_cycles_and_ops_to_ibs)
{
	struct pmu pmu = make_milan_pmu();

	assert_accepted(&pmu, "event=cycles:p,r076:pp,r0c1:pp,ibs_op//ppp");
	for (unsigned i = 0; i < experiment.specs.count; i++) {
		assert_int_equal(plans[i].sample_type, SAMPLE_IBS_OP);
		assert_int_equal(plans[i].constraint.select, i == 2 ? IBS_OP_CNT_CTL : 0);
	}
	assert_int_equal(event_plan_round_period(&plans[0], 1), 0x90);
	assert_int_equal(event_plan_round_period(&plans[0], UINT64_MAX), 0x7fffff0);
	assert_accepted(&pmu, "event=cpu/branch-brs,period=17/u,ibs_fetch/rand_en=1/");
	assert_true(plans[0].sample_type == SAMPLE_BRS && plans[1].sample_type == SAMPLE_IBS_FETCH);
}

CASE(suggests_remedies_for_amd_errors)
{
	static const char *const cases[][2] = {
		{ "event=branches:p", "use cycles:p" },
		{ "event=cpu/cycles,cmask=1/p", "not precise" },
		{ "event=cycles:ppp", "use pp" },
		{ "event=cycles:up", "drop u and k" },
		{ "event=ibs_fetch//k", "whole CPU" },
		{ "event=ibs_op// period=1000", "use 1008" },
		{ "event=ibs_op// period=128", "from 144" },
		{ "event=ibs_op/l3missonly/", "drop l3missonly" },
		{ "event=branch-brs freq=1000", "give a period=" },
		{ "event=cpu/branch-brs,period=16/", "exceed the 16" },
		{ "event=cycles period=1e10", "to 2147483647" },
		{ "event=cycles freq=100001", "at most 100000" },
		{ "event=flops period=1000", "only counts" },
		{ "event=cpu/event=0xfff/", "only merges" },
		{ "event=cpu/event=1,any/", "0x200000" },
		{ "event=cpu/event=1,umask=0x100/", "8-bit umask" },
		{ "event=slots", "give its code" },
	};
	struct pmu pmu = make_milan_pmu();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_rejected(&pmu, cases[i][0], cases[i][1]);

	pmu.ibs = pmu.brs = false;
	assert_rejected(&pmu, "event=cycles:p", "enable IBS in its setup");
	assert_rejected(&pmu, "event=branch-brs", "needs AMD Branch Sampling");
	pmu.usable = BIT(0);
	assert_rejected(&pmu, "event=flops", "intrusive=yes");
}

CASE(avoids_errata_of_broadwell)
{
	struct pmu pmu = make_intel_pmu(CORE_BROADWELL, 2);

	assert_accepted(&pmu, "event=branches:u,branches,cycles:p,cpu/cycles,period=512/p");
	assert_true(plans[0].constraint.counters == BITS(3, 0) &&
		    plans[0].workaround == &errata[INTEL_BDM126]);
	assert_true(plans[1].constraint.counters == BITS(7, 0) && !plans[1].workaround);
	assert_true(plans[2].min_period == 1024 && plans[2].workaround == &errata[INTEL_BDM130]);
	assert_true(!plans[3].workaround && plans[3].erratum == &errata[INTEL_BDM130]);
	assert_rejected(&pmu, "event=cpu/branches,counters=0xf0/u", "intel_bdm126");
}

CASE(plans_intel_counters_and_pebs)
{
	struct pmu haswell = make_intel_pmu(CORE_HASWELL, 2), golden = make_intel_pmu(CORE_GOLDEN_COVE, 4);

	assert_accepted(&haswell,
			"event=instructions,ref-cycles,r0148,r0124,r3c,r0300,cycles:pp,branches:up,loads");
	assert_true(plans[0].constraint.counters == BITS(7, 0) &&
		    plans[0].workaround == &errata[INTEL_HSD143]);
	assert_int_equal(plans[1].constraint.counters, BIT(FIXED(2)));
	assert_int_equal(plans[2].constraint.counters, BIT(2));
	assert_int_equal(plans[3].constraint.counters, BITS(3, 0));
	assert_int_equal(plans[4].constraint.counters, BITS(7, 0));
	assert_int_equal(plans[5].constraint.counters, BIT(FIXED(2)));
	assert_true(plans[6].sample_type == SAMPLE_PEBS && plans[6].constraint.select == 0x108301c2);
	assert_true(plans[7].sample_type == SAMPLE_PEBS && plans[7].constraint.select == 0x104c4);
	assert_int_equal(event_plan_round_period(&plans[7], 1000), 1024);
	assert_null(plans[8].erratum);

	/* A thread has four general counters if SMT is on. */
	haswell.present = haswell.usable &= ~BITS(7, 4);
	assert_accepted(&haswell, "event=loads");
	assert_true(plans[0].erratum == &errata[INTEL_HSD29]);

	assert_accepted(&golden, "event=instructions,instructions:ppp,cpu/cycles,cmask=1/");
	assert_true(plans[0].constraint.counters & BIT(FIXED(0)));
	assert_false(plans[1].constraint.counters & BIT(0));
	assert_false(plans[2].constraint.counters & FIXED_COUNTERS);

	struct pmu lion = make_intel_pmu(CORE_LION_COVE, 6);

	assert_accepted(&lion, "event=r08d1,r04a4,r02a4");
	assert_int_equal(plans[0].constraint.counters, BITS(3, 0));
	assert_int_equal(plans[1].constraint.counters, BIT(0));
	assert_int_equal(plans[2].constraint.counters, BITS(7, 0));
}

CASE(suggests_remedies_for_intel_errors)
{
	struct pmu pmu = make_intel_pmu(CORE_SANDY_BRIDGE, 1);

	assert_rejected(&pmu, "event=ibs_op//", "cycles:p goes to PEBS");
	assert_rejected(&pmu, "event=cpu/branch-brs/", "branches:p goes to PEBS");
	assert_rejected(&pmu, "event=cpu/event=0x1c7/", "8-bit event");
	assert_rejected(&pmu, "event=cache-misses:p", "drop p");
	assert_rejected(&pmu, "event=cpu/branches,inv/p", "takes no cmask");
	assert_rejected(&pmu, "event=branches:pp", "use p");
	assert_rejected(&pmu, "event=branches period=31", "from 32");
	assert_rejected(&pmu, "event=branches:p period=100", "from 320");
	assert_rejected(&pmu, "event=r8000", "no such event");
	pmu.pebs = false;
	strcpy(pmu.intel.pebs_skip_reason, "needs Intel PEBS");
	assert_rejected(&pmu, "event=branches:p", "needs Intel PEBS; drop p");
}

CASE(selects_first_matching_cpuid_term)
{
	static const struct {
		const char *cpus;
		bool matches;
	} cases[] = {
		{ "GenuineIntel-6-97", true },
		{ "GenuineIntel-6-3C+90..9A", true },
		{ "GenuineIntel-6-97:0..2@40000001", true },
		{ "@40", true },
		{ "AuthenticAMD-25-1+GenuineIntel-6-97@20+97@40", true },
		{ "GenuineIntel-6-9", false },
		{ "GenuineIntel-18-1+97", false },
		{ "AuthenticAMD-6-97", false },
		{ "GenuineIntel-6-97:3..F", false },
		{ "GenuineIntel-6-97@20", false },
		{ "GenuineIntel-6-97@40000002", false },
	};
	struct pmu pmu = make_intel_pmu(CORE_GOLDEN_COVE, 4);

	pmu.cpu_info.model = 0x97;
	pmu.cpu_info.stepping = 2;
	pmu.cpu_info.core_type = 0x40000001;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[200];

		snprintf(text, sizeof(text), "event=cpu/umask=1,cpuid=%s,event=0x11,inv,cpuid=97,event=0x22/",
			 cases[i].cpus);
		assert_accepted(&pmu, text);
		assert_int_equal(first->config, cases[i].matches ? 0x111 | EVTSEL_INV : 0x122);
	}
	assert_rejected(&pmu, "event=cpu/name=x,cpuid=@20,event=1/",
			"'x': it has no usable encoding for this CPU, GenuineIntel-6-97:2@40000001");
	assert_rejected(NULL, "event=cpu/cpuid=,event=1/", "cpuid needs");
	assert_rejected(NULL, "event=cpu/cpuid=97.9A,event=1/", "cpuid needs");
	assert_rejected(NULL, "event=cpu/cpuid=GenuineIntel-x-97,event=1/", "cpuid needs");
	assert_rejected(NULL, "event=cpu/cpuid=97,event=1,cpuid=9A,event=x/", "needs a number");
}

CASE(applies_counter_constraints)
{
	struct pmu golden = make_intel_pmu(CORE_GOLDEN_COVE, 4), haswell = make_intel_pmu(CORE_HASWELL, 2),
		   amd = make_milan_pmu();

	assert_accepted(
		&golden,
		"event=cpu/r01ae,counters=0xfe/,cpu/rc0,counters=2/,cpu/r04a4,counters=0xff/,cpu/r01c4,counters=0x30/p");
	assert_int_equal(plans[0].constraint.counters, 0xfe);
	assert_int_equal(plans[1].constraint.counters, BIT(1));
	assert_int_equal(plans[2].constraint.counters, BIT(0));
	assert_int_equal(plans[3].constraint.counters, 0x30);
	assert_rejected(&golden, "event=cpu/r01ae,counters=0x300/", "limited to counters=0x300");
	assert_rejected(&golden, "event=cpu/r01ae,counters=0/", "at least 1");
	assert_rejected(&golden, "event=cpu/r01ae,alone/ expect=cycles:1..", "TakenAlone");
	assert_accepted(&golden, "event=cpu/r01ae,alone/,cycles:p");

	assert_accepted(&haswell, "event=r0100,cpu/r0200,any/");
	assert_true(plans[0].constraint.counters == BIT(FIXED(0)) &&
		    plans[0].erratum == &errata[INTEL_HSD143]);
	assert_int_equal(plans[1].constraint.counters, BIT(FIXED(1)));

	assert_accepted(&haswell, "event=cpu/r01c0,inv,cmask=10,counters=0xd/");
	assert_int_equal(plans[0].constraint.counters, 0xd);

	assert_accepted(&amd, "event=cpu/branches,counters=1/");
	assert_true(plans[0].constraint.counters == BIT(0) && !plans[0].workaround &&
		    plans[0].erratum == &errata[AMD_1292]);
}

static u64 get_random_below(u64 limit)
{
	return (u64)random() % limit;
}

CASE(round_trips_random_fields)
{
	for (unsigned round = 0; round < ROUNDS / 10; round++) {
		u64 event = 1 + get_random_below(0xfff), umask = get_random_below(0x100),
		    cmask = get_random_below(0x100), inv = get_random_below(2);
		u64 config = (event & 0xff) | (event >> 8) << 32 | umask << 8 | inv << 23 | cmask << 24;
		char text[200];

		snprintf(text, sizeof(text), "event=cpu/cmask=%lu,event=%#lx,inv=%lu,umask=%#lX/,r%lx", cmask,
			 event, inv, umask, config);
		assert_accepted(NULL, text);
		assert_int_equal(first[0].config, config);
		assert_int_equal(first[1].config, config);
	}
}

static void generate_random_list(char *list, size_t size, unsigned max_token_count)
{
	static const char *const tokens[] = {
		"cycles",
		"branches",
		"flops",
		"r0c1",
		"r",
		"cpu/",
		"cpu/cycles",
		"ibs_op/",
		"branch-brs",
		"/",
		"/",
		",",
		",",
		":",
		":p",
		":u",
		"{",
		"}",
		"=",
		",event=3",
		",period=4096",
		",name=",
		"0x",
		"1",
		":1",
		"..",
		".",
		" ",
		"'",
		"\377",
		",cpuid=",
		"GenuineIntel-6-",
		"@",
		"+",
		",counters=",
	};
	struct text text = text_init(list, size);

	for (u64 remaining = get_random_below(max_token_count + 1); remaining; remaining--)
		text_add(&text, "%s", tokens[get_random_below(ARRAY_SIZE(tokens))]);
}

static void assert_runnable(const struct pmu *pmu, const struct event_plan *plan)
{
	u64 period = event_plan_round_period(plan, get_random_below(BIT(31)) >> get_random_below(31));

	if (plan->sample_type != SAMPLE_IBS_OP && plan->sample_type != SAMPLE_IBS_FETCH)
		assert_true(plan->constraint.counters && !(plan->constraint.counters & ~pmu->usable));
	assert_in_range(period, plan->min_period, plan->max_period);
}

CASE(returns_valid_plan_or_error_for_random_text)
{
	const struct pmu pmus[] = { make_milan_pmu(), make_intel_pmu(CORE_HASWELL, 2) };
	unsigned accepted = 0;

	for (unsigned round = 0; round < ROUNDS; round++) {
		const struct pmu *pmu = &pmus[round % ARRAY_SIZE(pmus)];
		struct text error = text_init(error_message, sizeof(error_message));

		options_init(&options);
		generate_random_list(options.event, sizeof(options.event), round % 100 ? 4 : 400);
		generate_random_list(options.expect, sizeof(options.expect), round % 3 ? 0 : 4);
		if (!experiment_parse(&experiment, &options, false, &pmu->cpu_info, &error) ||
		    !experiment_plan(&experiment, &options, pmu, plans, &error)) {
			assert_true(error.length && !error.truncated);
			continue;
		}
		accepted++;
		assert_int_equal(error.length, 0);
		assert_in_range(experiment.specs.count, 1, MAX_EVENTS);
		for (unsigned i = 0; i < experiment.specs.count; i++)
			assert_runnable(pmu, &plans[i]);
	}
	assert_true(accepted > ROUNDS / 100);
}
