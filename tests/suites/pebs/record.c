/* These tests compare the fields of PEBS records with the known state of signed_workload. */
#include "lib/string.h"
#include "pmu/intel/regs.h"
#include "pmu/lbr.h"
#include "suites/pebs/collect.h"

#define PERIODS	      8
#define MIN_RECORDS   2
/*
 * This number of records distinguishes an erratum that corrupts an occasional record from a systematic error.
 */
#define QUICK_PERIODS 32

DERIVED_BOUND(pebs_tsc,
	      "A record's TSC is above the previous one and within the window: the TSC is monotonic");

static struct pebs_run_config make_field_run_config(const struct test *t)
{
	return make_branch_run_config(t, select_by_effort(t, QUICK_PERIODS, MAX_COLLECTED_RECORDS - 8));
}

static const struct pebs_records *collect_min_records(struct test *t,
						      const struct pebs_run_config *run_config)
{
	const struct pebs_records *result = collect_records(t, run_config);

	if (!result || expect_at_least(t, "records", result->records, MIN_RECORDS, &pebs_lag_bound))
		return result;
	test_free_from(t, result);
	return NULL;
}

static const char *require_pebs_registers(const struct pmu *pmu)
{
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(pebs_has_registers(pmu), "needs PEBS records that hold the registers");
	return NULL;
}

/*
 * Returns the registers at the loop branch with `remaining` iterations left. The branch changes only RIP, and
 * trap-like PEBS reports the value after the branch.
 */
static struct pebs_gprs get_expected_registers(const struct test *t, const struct pebs_records *result,
					       u64 remaining)
{
	bool trap = t->pmu->intel.capabilities & PERF_CAP_PEBS_TRAP;
	u64 slot = (remaining + 1) % SIGNED_SLOTS;

	return (struct pebs_gprs){
		.rflags = RFLAGS_CF | RFLAGS_FIXED,
		.rip = (u64)(!trap	 ? signed_branch
			     : remaining ? signed_loop
					 : signed_done),
		.rax = slot,
		.rcx = result->data->loaded[slot],
		.rdx = SIGNED_REGISTER(2),
		.rbx = SIGNED_REGISTER(3),
		.rsp = result->data->rsp,
		.rbp = SIGNED_REGISTER(5),
		.rsi = (u64)result->data,
		.rdi = remaining,
		SIGNED_REGISTER(8),
		SIGNED_REGISTER(9),
		SIGNED_REGISTER(10),
		SIGNED_REGISTER(11),
		SIGNED_REGISTER(12),
		SIGNED_REGISTER(13),
		SIGNED_REGISTER(14),
		SIGNED_REGISTER(15),
	};
}

/* Returns the registers of `sample` without the flags that vary between iterations. */
static struct pebs_gprs get_recorded_registers(const struct pebs_sample *sample)
{
	struct pebs_gprs gprs = sample->gprs;

	gprs.rflags &= RFLAGS_CF | RFLAGS_FIXED | RFLAGS_TF | RFLAGS_DF;
	return gprs;
}

static bool expect_registers(struct test *t, const struct pebs_records *result,
			     const struct pebs_sample *sample)
{
	static const char *const names[] = {
		"rflags", "rip", "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi",
		"rdi",	  "r8",	 "r9",	"r10", "r11", "r12", "r13", "r14", "r15"
	};
	union {
		struct pebs_gprs named;
		u64 values[ARRAY_SIZE(names)];
	} actual = { get_recorded_registers(sample) },
	  expected = { get_expected_registers(t, result, sample->gprs.rdi) };
	bool passed = true;

	for (unsigned i = 0; i < ARRAY_SIZE(names); i++) {
		set_check_context(t, "register=%s", names[i]);
		passed &= expect_bits(t, "register", actual.values[i], expected.values[i]);
	}
	return passed;
}

TEST(pebs, registers, "A record holds every register as the triggering instruction left it",
     .requirement = require_pebs_registers, .source = SOURCE_PEBS)
{
	struct pebs_run_config run_config = make_field_run_config(t);
	const struct pebs_records *result = collect_min_records(t, &run_config);

	if (!result)
		return;

	struct symptom symptom = make_record_symptom(&run_config, result, FIELD_PEBS_REGISTERS, EFFECT_WRONG);

	for (u64 i = 0; i < count_loop_records(result); i++) {
		struct pebs_gprs actual = get_recorded_registers(&result->samples[i]);
		struct pebs_gprs expected = get_expected_registers(t, result, actual.rdi);

		symptom.error += memcmp(&actual, &expected, sizeof(actual)) != 0;
	}
	if (report_known_symptom(t, &symptom))
		return;
	for (u64 i = 0; i < count_loop_records(result); i++)
		if (!expect_registers(t, result, &result->samples[i]))
			return;
}

static const struct event_site {
	enum event_id event;
	const u8 *instruction, *next;
} event_sites[] = {
	{ EV_BRANCHES, signed_branch, signed_loop }, { EV_CONDITIONAL, signed_branch, signed_loop },
	{ EV_TAKEN, signed_branch, signed_loop },    { EV_LOADS, signed_load, signed_store },
	{ EV_STORES, signed_store, signed_stored },
};
/*
 * Collects records of `event`, and fills `run_config`. Returns NULL on failure, or if the CPU cannot sample
 * `event`.
 */
static const struct pebs_records *collect_event_records(struct test *t, enum event_id event,
							struct pebs_run_config *run_config)
{
	u64 counters = get_precise_counters(t->pmu, event);

	if (!counters)
		return NULL;
	*run_config = make_field_run_config(t);
	run_config->event = event;
	run_config->counter = find_first_bit(counters);
	run_config->groups |= PEBS_DATA_MEMORY;
	return collect_min_records(t, run_config);
}

static void expect_eventing_ip(struct test *t, enum event_id event, u64 expected)
{
	struct pebs_run_config run_config;
	const struct pebs_records *result = collect_event_records(t, event, &run_config);
	u64 observed = expected;

	if (!result)
		return;

	struct symptom symptom = make_record_symptom(&run_config, result, FIELD_PEBS_IP, EFFECT_WRONG);

	for (u64 i = 0; i < count_loop_records(result); i++) {
		if (result->samples[i].ip != expected) {
			observed = result->samples[i].ip;
			symptom.error++;
		}
	}
	if (!report_known_symptom(t, &symptom))
		expect_bits(t, "ip", observed, expected);
	test_free_from(t, result);
}

TEST(pebs, eventing_ip, "A record identifies the instruction that caused it, or on format 1 the next",
     .requirement = require_pebs, .source = SOURCE_PEBS, .needs_idle_sibling = true)
{
	bool reports_next_ip = t->pmu->intel.pebs_format < PEBS_FORMAT_EVENTING_IP &&
			       (t->pmu->intel.capabilities & PERF_CAP_PEBS_TRAP);

	for (const struct event_site *site = event_sites; site < event_sites + ARRAY_SIZE(event_sites);
	     site++)
		expect_eventing_ip(t, site->event, (u64)(reports_next_ip ? site->next : site->instruction));
}

static const char *require_data_address(const struct pmu *pmu)
{
	REQUIRE_MET(require_pebs_registers(pmu));
	REQUIRE(pmu->intel.pebs_format >= PEBS_FORMAT_EVENTING_IP && get_precise_counters(pmu, EV_LOADS),
		"needs PEBS records of loads with their address, as from Haswell and Goldmont");
	return NULL;
}

/* The expected address follows from RAX, so an erratum in either field explains a mismatch. */
static void expect_addresses(struct test *t, enum event_id event, const u64 *table)
{
	struct pebs_run_config run_config;
	const struct pebs_records *result = collect_event_records(t, event, &run_config);
	u64 observed = 0, expected = 0;

	if (!result)
		return;

	struct symptom symptom = make_record_symptom(&run_config, result,
						     FIELD_PEBS_ADDRESS | FIELD_PEBS_REGISTERS, EFFECT_WRONG);

	for (u64 i = 0; i < count_loop_records(result); i++) {
		const struct pebs_sample *sample = &result->samples[i];
		u64 address = (u64)&table[sample->gprs.rax % SIGNED_SLOTS];

		if (!symptom.error) {
			observed = sample->memory.data_address;
			expected = address;
		}
		symptom.error += sample->memory.data_address != address;
	}
	if (!report_known_symptom(t, &symptom))
		expect_bits(t, "data_address", observed, expected);
}

TEST(pebs, data_address, "The record of a load or a store holds the address that it used",
     .requirement = require_data_address, .source = SOURCE_PEBS, .needs_idle_sibling = true)
{
	const struct signed_data *data = test_get_workload_data(t);

	expect_addresses(t, EV_LOADS, data->loaded);
	expect_addresses(t, EV_STORES, data->stored);
}

static const char *require_timestamps(const struct pmu *pmu)
{
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(!pmu->cpu_info.hypervisor,
		"needs bare metal, since a guest's records may hold the host's TSC");
	REQUIRE(pmu->intel.pebs_format >= PEBS_FORMAT_APPLICABLE, "needs PEBS format 3 or later");
	return NULL;
}

TEST(pebs, timestamp, "The records' TSC values increase and are within the window",
     .requirement = require_timestamps, .source = SOURCE_PEBS)
{
	struct pebs_run_config run_config = make_branch_run_config(t, PERIODS);
	const struct pebs_records *result = collect_min_records(t, &run_config);

	for (u64 i = 0; result && i < result->records; i++) {
		u64 last = i ? result->samples[i - 1].tsc : result->start_tsc;

		if (!expect_between(t, "tsc", result->samples[i].tsc, last + 1, result->end_tsc,
				    &pebs_tsc_bound))
			return;
	}
}

static const char *require_adaptive_pebs(const struct pmu *pmu)
{
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(pmu->intel.pebs_adaptive, "needs adaptive PEBS, as from Ice Lake and Tremont");
	return NULL;
}

static void expect_xmms(struct test *t, const struct pebs_xmms *xmms)
{
	for (unsigned n = 0; n < ARRAY_SIZE(xmms->xmm); n++) {
		set_check_context(t, "register=xmm%u", n);
		for (unsigned half = 0; half < 2; half++)
			expect_bits(t, "xmm", xmms->xmm[n][half], SIGNED_XMM(n, half));
	}
}

/* Checks that the first record contains `groups`. A group at the wrong offset corrupts the later groups. */
static void expect_groups(struct test *t, const struct pebs_run_config *run_config, u64 groups)
{
	const struct pebs_records *result = collect_min_records(t, run_config);
	const struct pebs_sample *sample = result ? &result->samples[0] : NULL;

	if (!result)
		return;
	if (expect_bits(t, "groups", sample->groups, groups)) {
		if (groups & PEBS_DATA_GPRS)
			expect_registers(t, result, sample);
		if (groups & PEBS_DATA_XMMS)
			expect_xmms(t, sample->xmms);
	}
	test_free_from(t, result);
}

TEST(pebs, adaptive, "A record contains exactly the requested groups, in the documented order",
     .requirement = require_adaptive_pebs, .source = "Intel SDM vol. 3, Adaptive PEBS")
{
	struct pebs_run_config run_config = make_branch_run_config(t, 2);
	u64 supported_groups = t->pmu->lbr ? PEBS_ALL_GROUPS : PEBS_ALL_GROUPS & ~PEBS_DATA_LBRS;

	for (u64 groups = 0; groups <= supported_groups; groups++) {
		run_config.groups = groups;
		if (groups & PEBS_DATA_LBRS) /* The entry count ranges from 1 to the LBR depth. */
			run_config.groups |=
				FIELD_PREP(PEBS_DATA_LBR_ENTRIES,
					   (groups & ~PEBS_DATA_LBRS) * (t->pmu->intel.lbr_depth - 1) /
						   (PEBS_ALL_GROUPS & ~PEBS_DATA_LBRS));
		expect_groups(t, &run_config, run_config.groups);
	}

	run_config.basic = true;
	expect_groups(t, &run_config, 0);
}

static const char *require_branch_group(const struct pmu *pmu)
{
	REQUIRE_MET(require_adaptive_pebs(pmu));
	REQUIRE(pmu->lbr && get_precise_counters(pmu, EV_LOADS), "needs the LBR, and PEBS records of loads");
	return NULL;
}

/* Each load of this loop is the target of the branch before it. */
TEST(pebs, branch_group, "The branches in a record start with the last one before its instruction",
     .requirement = require_branch_group, .source = "Intel SDM vol. 3, Adaptive PEBS")
{
	static const struct workload burst = { .start = demux_burst, .end = demux_end };
	struct pebs_run_config run_config = {
		.counter = find_first_bit(get_precise_counters(t->pmu, EV_LOADS)),
		.event = EV_LOADS,
		.workload = &burst,
		.iterations = (PERIODS * PEBS_PERIOD + PEBS_PERIOD / 2) / DEMUX_BURST_EVENTS,
		.period = PEBS_PERIOD,
		.groups = PEBS_DATA_LBRS | FIELD_PREP(PEBS_DATA_LBR_ENTRIES, 3),
	};
	struct lbr lbr = { .kinds = LBR_ALL_KINDS, .rings = EVTSEL_USR };
	const struct pebs_records *result;

	lbr_arm(&lbr, t->pmu);
	lbr_start(&lbr);
	result = collect_min_records(t, &run_config);

	/* The last record may come from the final RET. */
	for (u64 i = 0; result && i + 1 < result->records; i++) {
		const struct pebs_sample *sample = &result->samples[i];

		if (!expect_bits(t, "newest_target", sample->lbr ? sample->lbr[0].to : 0, sample->ip))
			return;
	}
}
