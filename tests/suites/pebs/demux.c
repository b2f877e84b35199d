/*
 * This test checks the attribution of PEBS records to counters. Before format 3, a record contains a copy of
 * GLOBAL_STATUS, in which an armed counter is indistinguishable from the one that triggered. Each counter
 * here counts an event that only one opcode causes, so the record's IP identifies the owning counter, which
 * the test compares with the driver's attribution.
 */
#include "pmu/intel/regs.h"
#include "suites/pebs/collect.h"

#define ROUND_COUNT 16

DERIVED_BOUND(pebs_demux_records,
	      "At most one record per trigger, and at least one per round that triggers an armed counter");
ESTIMATED_BOUND(
	pebs_demux_burst, 200,
	"At least 4 records from 16 periods of back-to-back events: the SDM does not say how many events an assist hides");
ESTIMATED_BOUND(
	pebs_demux_placed, 200,
	"The IP identifies the event of at least half of the records: few are assumed to come from NMI delivery");

static const struct {
	enum event_id event;
	u8 opcode;
} event_opcodes[] = {
	{ EV_LOADS, OPCODE_LOAD },
	{ EV_CONDITIONAL, OPCODE_JO },
	{ EV_STORES, OPCODE_STORE },
	{ EV_TAKEN, OPCODE_JMP },
};

#define EVENT_COUNT ARRAY_SIZE(event_opcodes)

/* This counts the records whose eventing IP contradicts their RIP. */
struct eventing_ip_stats {
	u64 records;
	u64 before_not_taken; /* The IP is that of the instruction before a JO. */
	u64 other;
};

struct attribution_stats {
	struct eventing_ip_stats ip;
	u64 records;
	u64 unique;		    /* attributed to one counter, consistent with the IP */
	u64 ambiguous;		    /* attributed to no counter */
	u64 merged;		    /* attributed to several counters, including the owner */
	u64 misattributed;	    /* attributed only to counters other than the owner */
	u64 owner_known;	    /* records whose IP identifies the owner */
	u64 outside;		    /* records whose IP is outside the measured code */
	u64 wrong_status, wrong_ip; /* fields of the last misattributed record */
};

struct demux {
	struct test *t;
	struct counter_config config;
	u64 counter_masks[EVENT_COUNT];	      /* counter of each event, or 0 */
	u64 events_until_armed[MAX_COUNTERS]; /* counted from the start of the window */
	struct pebs pebs;
	struct attribution_stats stats;
	struct eventing_ip_stats ip_stats; /* summed over the clean runs */
};

/* Assigns the lowest available counter to each event, using at most `limit` counters. */
static struct counter_config assign_counters(const struct pmu *pmu, unsigned limit,
					     u64 counter_masks[EVENT_COUNT])
{
	struct counter_config config = { 0 };

	for (unsigned event_index = 0; event_index < EVENT_COUNT; event_index++) {
		u64 available =
			get_precise_counters(pmu, event_opcodes[event_index].event) & ~config.counters;

		counter_masks[event_index] = 0;
		if (!available || count_bits(config.counters) == limit)
			continue;
		counter_masks[event_index] = BIT(find_first_bit(available));
		config_add_precise(&config, pmu, find_first_bit(available), event_opcodes[event_index].event,
				   EVTSEL_USR);
	}
	return config;
}

static unsigned count_assignable_counters(const struct pmu *pmu)
{
	u64 counter_masks[EVENT_COUNT];

	return count_bits(assign_counters(pmu, EVENT_COUNT, counter_masks).counters);
}

static bool is_in_demux_code(u64 address)
{
	return address >= (u64)demux_start && address < (u64)demux_end;
}
/*
 * Returns the bitmask of the counter whose event the instruction at `address` causes, or 0 if there is none.
 */
static u64 get_instruction_owner(const struct demux *demux, u64 address)
{
	for (unsigned event_index = 0; is_in_demux_code(address) && event_index < EVENT_COUNT; event_index++)
		if (*(const u8 *)address == event_opcodes[event_index].opcode)
			return demux->counter_masks[event_index];
	return 0;
}

/*
 * Returns the bitmask of the counter that the IP of `sample` identifies, or 0 if it identifies none. Errata
 * corrupt the eventing IP, so a trap-like RIP takes precedence, and a disagreement is counted in `ip_stats`.
 */
static u64 get_expected_owner(const struct demux *demux, const struct pebs_sample *sample,
			      struct eventing_ip_stats *ip_stats)
{
	const struct pmu *pmu = demux->t->pmu;
	u64 trigger = sample->gprs.rip - DEMUX_INSTRUCTION_SIZE;
	bool is_trap_like = pmu->intel.capabilities & PERF_CAP_PEBS_TRAP;

	if (pmu->intel.pebs_format < PEBS_FORMAT_EVENTING_IP)
		return get_instruction_owner(demux, is_trap_like ? trigger : sample->ip);

	/*
	 * The loads and stores of NMI delivery can also trigger PEBS. The IP is then the interrupted
	 * instruction.
	 */
	if (!is_in_demux_code(sample->ip) || (pebs_has_registers(pmu) && !is_in_demux_code(sample->gprs.rip)))
		return 0;
	if (!is_trap_like || !pebs_has_registers(pmu))
		return get_instruction_owner(demux, sample->ip);

	u64 owner = get_instruction_owner(demux, trigger);

	ip_stats->records += owner != 0;
	if (!owner || sample->ip == trigger)
		return owner;
	if (*(const u8 *)trigger == OPCODE_JO && sample->ip == trigger - DEMUX_INSTRUCTION_SIZE)
		ip_stats->before_not_taken++;
	else
		ip_stats->other++;
	return owner;
}

static void on_demux_record(struct sample_source *source, const struct sample *generic_sample)
{
	const struct pebs_sample *sample = generic_sample->raw;
	struct demux *demux = source->context;
	struct attribution_stats *stats = &demux->stats;
	u64 owner = get_expected_owner(demux, sample, &stats->ip);

	stats->records++;
	stats->owner_known += owner != 0;
	stats->outside += !is_in_demux_code(sample->ip);
	if (!sample->owners) {
		stats->ambiguous++;
	} else if (owner && !(sample->owners & owner)) {
		stats->misattributed++;
		stats->wrong_status = sample->status;
		stats->wrong_ip = sample->ip;
	} else if (count_bits(sample->owners) > 1) {
		stats->merged++;
	} else {
		stats->unique++;
	}
}

static u64 run_code(const u8 *code, u64 iterations, void *data, const struct window *window)
{
	struct workload workload = { .start = code, .end = demux_end };
	struct workload_run run = { &workload, iterations, 3, data };

	return run_workload_in_window(&run, window);
}

/*
 * Measures the events caused by the transition to ring 3, which differ between CPU models. Interrupts can
 * only add events, so the minimum of three measurements is used.
 */
static void calibrate_entry_events(struct demux *demux)
{
	struct pmu *pmu = demux->t->pmu;
	struct window window;

	window_prepare(&window, pmu, &demux->config);
	for_each_counter(counter, demux->config.counters) {
		u64 min = PEBS_LAG;

		for (unsigned attempt = 0; attempt < 3; attempt++) {
			void *ecx = (void *)(u64)pmu->counter[counter].rdpmc;

			counter_write(pmu, counter, 0);
			min = min_u64(min, run_code(demux_entry_events, 1, ecx, &window));
		}
		demux->events_until_armed[counter] = min + DEMUX_ARMING;
	}
	window_release(pmu, &demux->config);
}

struct experiment {
	const u8 *code;
	u64 rounds, iterations;
	bool reset_zero;
	unsigned threshold;
};

static void run_experiment(struct demux *demux, const struct experiment *experiment)
{
	struct pebs *pebs = &demux->pebs;
	struct pmu *pmu = demux->t->pmu;

	demux->stats = (struct attribution_stats){ 0 };
	*pebs = (struct pebs){
		.source = make_sample_source(&pebs_ops, on_demux_record, demux),
		.one_shot = experiment->reset_zero,
		.threshold = experiment->threshold,
		.groups = PEBS_DATA_GPRS,
	};
	for_each_counter(counter, demux->config.counters)
		pebs->period[counter] = PEBS_PERIOD;

	rearm_pebs(demux->t, pebs, &demux->config);
	for (u64 round = 0; round < experiment->rounds; round++) {
		for_each_counter(counter, demux->config.counters)
			counter_write(pmu, counter, -demux->events_until_armed[counter]);
		run_code(experiment->code, experiment->iterations, test_get_workload_data(demux->t),
			 pebs->source.window);
		sample_source_drain(&pebs->source);
	}
	sample_source_stop(&pebs->source);
}

struct experiment_attempt {
	struct demux *demux;
	const struct experiment *experiment;
};

static bool attempt_experiment(struct disturbance_detector *detector, void *context)
{
	const struct experiment_attempt *attempt = context;
	struct counter_config unused = { 0 };

	detector_init(detector, attempt->demux->t->pmu, &unused, OWN_NMIS_UNLIMITED);
	run_experiment(attempt->demux, attempt->experiment);
	return true;
}

/* An SMI can drop a record, so only a clean run is valid. Returns false if the test is inconclusive. */
static bool run_clean_experiment(struct demux *demux, const struct experiment *experiment)
{
	if (!run_until_clean(demux->t, attempt_experiment, &(struct experiment_attempt){ demux, experiment }))
		return false;
	demux->ip_stats.records += demux->stats.ip.records;
	demux->ip_stats.before_not_taken += demux->stats.ip.before_not_taken;
	demux->ip_stats.other += demux->stats.ip.other;
	return true;
}

/* The NMI handler and the end of each round disable the counters, some of which are armed. */
static void expect_identified_records(struct demux *demux)
{
	const struct attribution_stats *stats = &demux->stats;
	u64 records = stats->records;
	struct symptom symptom = {
		.field = FIELD_PEBS_RECORDS,
		.effect = EFFECT_EXCESS,
		.counters = demux->config.counters,
		.conditions = WHEN_PEBS | WHEN_DISABLED,
		.error = stats->outside,
		.total = records,
		.trigger_count = (demux->pebs.interrupts + ROUND_COUNT) * count_bits(demux->config.counters),
		.unit = "records",
	};

	if (2 * stats->owner_known < records && report_known_symptom(demux->t, &symptom))
		records -= stats->outside;
	expect_at_least(demux->t, "placed_by_ip", stats->owner_known, div_round_up(records, 2),
			&pebs_demux_placed_bound);
}

/*
 * Checks the invariants that hold for any trigger timing. `lost` is the number of triggers that produced no
 * separate record.
 */
static void expect_record_attribution(struct demux *demux, u64 min_records, u64 max_records, u64 lost,
				      const struct bound *min_bound)
{
	const struct attribution_stats *stats = &demux->stats;
	struct test *t = demux->t;
	bool has_applicable_counter = t->pmu->intel.pebs_format >= PEBS_FORMAT_APPLICABLE;

	if (expect_at_least(t, "records", stats->records, min_records, min_bound))
		expect_at_most(t, "records", stats->records, max_records, &pebs_demux_records_bound);
	expect_identified_records(demux);
	if (has_applicable_counter)
		expect_equal(t, "ambiguous", stats->ambiguous, 0);
	if (stats->misattributed)
		add_failure_detail(t, "status=0x%lx ip=0x%lx", stats->wrong_status, stats->wrong_ip);
	expect_equal(t, "miscredited", stats->misattributed, 0);

	record_sum(t, "records", stats->records);
	record_sum(t, "unique", stats->unique);
	record_sum(t, "ambiguous", stats->ambiguous);
	record_sum(t, "merged", has_applicable_counter ? stats->merged : lost);
	record_sum(t, "miscredited", stats->misattributed);
	record_max(t, "most_in_one_interrupt", demux->pebs.max_records_per_nmi);
}

static void set_case_context(const struct demux *demux, const char *name)
{
	unsigned counters = count_bits(demux->config.counters);

	select_metric_row(demux->t, "%s-%u", name, counters);
	set_check_context(demux->t, "case=%s-%u", name, counters);
	add_failure_detail(demux->t, "pebs_enable=0x%lx", demux->config.counters);
}

/* Arms all counters, then triggers them from the last to the first. */
static void run_overlap_case(struct demux *demux, const char *name, bool reset_zero, unsigned threshold)
{
	struct experiment experiment = { demux_overlap, ROUND_COUNT, 1, reset_zero, threshold };
	u64 triggers = ROUND_COUNT * count_bits(demux->config.counters);

	set_case_context(demux, name);
	if (run_clean_experiment(demux, &experiment))
		expect_record_attribution(demux, ROUND_COUNT, triggers,
					  triggers - min_u64(demux->stats.records, triggers),
					  &pebs_demux_records_bound);
}
/*
 * The NMI handler may disable a counter as it overflows. If its status bit then sticks, later records are
 * ambiguous.
 */
static void expect_credited_records(struct demux *demux, unsigned counter, u64 expected)
{
	u64 credited = demux->pebs.attributed[counter];
	bool is_ambiguous = credited < expected && credited + demux->stats.ambiguous >= expected;
	struct symptom symptom = { .field = FIELD_STATUS,
				   .effect = EFFECT_WRONG,
				   .counters = demux->config.counters,
				   .conditions = WHEN_PEBS | WHEN_DISABLED_AT_OVERFLOW,
				   .error = is_ambiguous ? expected - credited : 0,
				   .total = expected,
				   .unit = "records" };

	set_config_context(demux->t, &demux->config, counter);
	if (!report_known_symptom(demux->t, &symptom))
		expect_equal(demux->t, "credited", credited, expected);
}

/* In this control case only one counter is armed at a time, so each record has one owner in every format. */
static void run_sequential_case(struct demux *demux)
{
	struct experiment experiment = { demux_sequential, ROUND_COUNT / 2, 1, false, 1 };
	u64 triggers = experiment.rounds * count_bits(demux->config.counters);

	set_case_context(demux, "apart");
	if (!run_clean_experiment(demux, &experiment))
		return;
	expect_record_attribution(demux, triggers, triggers, 0, &pebs_demux_records_bound);
	for_each_counter(counter, demux->config.counters)
		expect_credited_records(demux, counter, experiment.rounds);
}

/* The counters run continuously with a short period, so records accumulate while the NMI is pending. */
static void run_burst_case(struct demux *demux)
{
	struct experiment experiment = { demux_burst, 1, ROUND_COUNT * PEBS_PERIOD / DEMUX_BURST_EVENTS,
					 false, 1 };

	set_case_context(demux, "burst");
	if (run_clean_experiment(demux, &experiment))
		expect_record_attribution(demux, ROUND_COUNT / 4,
					  (ROUND_COUNT + 2) * count_bits(demux->config.counters), 0,
					  &pebs_demux_burst_bound);
}

static void expect_consistent_ips(const struct demux *demux)
{
	struct symptom symptom = {
		.field = FIELD_PEBS_IP,
		.effect = EFFECT_WRONG,
		.counters = demux->config.counters,
		.conditions = WHEN_PEBS,
		.error = demux->ip_stats.other,
		.total = demux->ip_stats.records,
		.unit = "records",
	};

	if (!symptom.total)
		return;
	set_check_context(demux->t, "trigger=any");
	expect_no_symptom(demux->t, "eventing_ip", &symptom);
	set_check_context(demux->t, "trigger=not-taken");
	symptom.conditions |= WHEN_NOT_TAKEN_BRANCH;
	symptom.error = demux->ip_stats.before_not_taken;
	expect_no_symptom(demux->t, "eventing_ip", &symptom);
}

static const char *require_two_precise_events(const struct pmu *pmu)
{
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(count_assignable_counters(pmu) >= 2,
		"needs two PEBS counters, and this model's precise events");
	return NULL;
}

TEST(pebs, demux, "With several counters armed at once, no record is attributed to the wrong one",
     .requirement = require_two_precise_events,
     .source = "Intel SDM vol. 3, PEBS Record Format and Applicable Counter", .needs_idle_sibling = true)
{
	struct demux demux = { .t = t };

	do {
		for (unsigned counters = 2; counters <= count_assignable_counters(t->pmu); counters++) {
			demux.config = assign_counters(t->pmu, counters, demux.counter_masks);
			calibrate_entry_events(&demux);
			run_overlap_case(&demux, "zero-one", true, 1);
			run_overlap_case(&demux, "zero-many", true, ROUND_COUNT);
			run_overlap_case(&demux, "reload-one", false, 1);
			run_overlap_case(&demux, "reload-many", false, ROUND_COUNT);
		}
		run_sequential_case(&demux);
		run_burst_case(&demux);
	} while (has_time_budget(t, 500));
	expect_consistent_ips(&demux);
}
