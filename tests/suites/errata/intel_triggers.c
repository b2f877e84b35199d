/*
 * Tests of errata in which a documented trigger makes general counters miscount. One experiment serves all of
 * them: it runs the trigger, and compares the count per iteration with the workload's declared count.
 */
#include "suites/common/count_symptom.h"
#include "suites/common/intel.h"
#include "workloads/workloads.h"

#define ITERATIONS 2000

#define MAX_EXCESS_PER_TRIGGER 64
ESTIMATED_BOUND(trigger_excess, NO_GROSS_LIMIT,
		"An erratum of unstated size adds at most 64 events per trigger: about the micro-ops of a "
		"microcoded instruction");

extern const u8 call_next_start[], call_next_end[], interrupt_return_start[], interrupt_return_end[],
	string_store_start[], string_store_end[];

static const struct workload call_next_workload = { "call_next", .start = call_next_start,
						    .end = call_next_end,
						    .events_per_iteration = { [EV_BRANCHES] = 2 } };
static const struct workload interrupt_return_workload = {
	"interrupt_return", .start = interrupt_return_start, .end = interrupt_return_end,
	.events_per_iteration = { [EV_INSTRUCTIONS] = 8 }
};
static const struct workload string_store_workload = { "string_store", .start = string_store_start,
						       .end = string_store_end,
						       .events_per_iteration = { [EV_INSTRUCTIONS] = 5 } };

struct trigger {
	enum erratum_id id;

	/*
	 * P-cores from this generation on run the test even if they do not list the erratum. Older cores and
	 * Atom cores do not, because they may share the erratum without a document that says so.
	 */
	enum core first_control_core;
	const struct workload *workload;
	enum event_id event;
	u64 flags;	       /* ring bits and other control bits */
	u64 excluded_counters; /* general counters that the erratum does not concern */
	unsigned ring;
	bool is_frozen;		  /* CTR_Frz is set during the windows. */
	s64 min_error, max_error; /* range of the erratum's error, in events per iteration */
};

static const char *require_trigger(const struct pmu *pmu, const struct trigger *trigger)
{
	const struct cpu_info *cpu_info = &pmu->cpu_info;

	REQUIRE_MET(require_intel_bare_metal(pmu));
	REQUIRE(erratum_applies(trigger->id, cpu_info) ||
			(core_is_between(cpu_info, trigger->first_control_core, CORE_DARKMONT) &&
			 !core_is_atom(cpu_info)),
		"needs a core that lists the erratum, or a later P-core");
	REQUIRE(get_event_counters(pmu, trigger->event) & GENERAL_COUNTERS & ~trigger->excluded_counters,
		"needs a general counter that the erratum concerns");
	REQUIRE(!trigger->is_frozen || (pmu->status_set && !pmu_get_reserved_counters(pmu)),
		"needs GLOBAL_STATUS_SET, and no counter that firmware uses");
	return NULL;
}

/* Unlike make_config(), this does not avoid the counters that an erratum breaks. */
static struct counter_config make_trigger_config(const struct pmu *pmu, const struct trigger *trigger,
						 u64 flags)
{
	struct counter_config config = { 0 };

	for_each_counter(counter, get_event_counters(pmu, trigger->event) & GENERAL_COUNTERS &
					  ~trigger->excluded_counters)
		config_add_event(&config, pmu, counter, trigger->event, flags);
	return config;
}

/* Checks that the counters count the event in both rings, so that a dead counter cannot pass as correct. */
static void expect_live_counters(struct test *t, const struct trigger *trigger,
				 const struct workload_run *run)
{
	struct counter_config config = make_trigger_config(t->pmu, trigger, EVTSEL_ALL_RINGS);
	struct counts counts;

	count_window(t->pmu, &config, run, &counts);
	for_each_counter(counter, config.counters) {
		set_config_context(t, &config, counter);
		expect_nonzero(t, "events", counts.values[counter]);
	}
}

/* Returns the size of the error in `observed` if it is the erratum's symptom. Any other error is checked. */
static u64 classify_error(struct test *t, const struct trigger *trigger, const struct counter_config *config,
			  unsigned counter, s64 observed)
{
	bool is_counted = !trigger->is_frozen && trigger->flags & get_ring_flag(trigger->ring);
	s64 expected = is_counted ? ITERATIONS * trigger->workload->events_per_iteration[trigger->event] : 0;
	s64 error = observed - expected;
	bool is_symptom =
		error >= trigger->min_error * ITERATIONS && error <= trigger->max_error * ITERATIONS;
	struct symptom symptom = make_count_symptom(config->select[counter], BIT(counter),
						    observed > 0 ? observed : 0, expected, expected);

	symptom.conditions = trigger->ring ? WHEN_RING_CHANGE : 0;
	if (!(is_symptom && erratum_applies(trigger->id, &t->pmu->cpu_info)) &&
	    report_known_symptom(t, &symptom))
		return 0;
	if (is_symptom)
		return error < 0 ? -error : error;
	set_config_context(t, config, counter);
	expect_equal(t, "events", observed, expected);
	return 0;
}

static void run_trigger(struct test *t, const struct trigger *trigger)
{
	struct counter_config config = make_trigger_config(t->pmu, trigger, trigger->flags);
	struct workload_run run = { trigger->workload, ITERATIONS, trigger->ring, test_get_workload_data(t) };
	struct trials trials[MAX_COUNTERS];
	u64 symptoms = 0;

	expect_live_counters(t, trigger, &run);
	if (trigger->is_frozen)
		wrmsr(t->pmu->status_set, GLOBAL_STATUS_CTR_FRZ);
	count_trials(t->pmu, &config, &run, select_by_effort(t, 4, 20), trials);
	if (trigger->is_frozen)
		wrmsr(t->pmu->status_clear, GLOBAL_STATUS_CTR_FRZ);

	for_each_counter(counter, config.counters) {
		if (!check_clean_trials(t, &trials[counter]))
			return;
		symptoms += classify_error(t, trigger, &config, counter, trials_get_slope(&trials[counter]));
	}
	clear_check_context(t);
	expect_erratum(t, trigger->id, symptoms, ITERATIONS * count_bits(config.counters), "iterations");
}

/* Declares the test errata.`name`. The variable arguments initialize its struct trigger. */
#define TRIGGER_TEST(name, claim, ids, ...)                           \
	static const struct trigger name##_trigger = { __VA_ARGS__ }; \
	static const char *require_##name(const struct pmu *pmu)      \
	{                                                             \
		return require_trigger(pmu, &name##_trigger);         \
	}                                                             \
	TEST(errata, name, claim, .requirement = require_##name,      \
	     .source = "Intel specification updates, " ids)           \
	{                                                             \
		run_trigger(t, &name##_trigger);                      \
	}

/* clang-format off */
TRIGGER_TEST(intel_adl068, "A call to the next instruction is not counted as a branch", "ADL068",
	     INTEL_ADL068, CORE_ICE_LAKE, &call_next_workload, EV_BRANCHES, EVTSEL_OS, .min_error = -1)

TRIGGER_TEST(intel_adl069, "Far transfers add to the retired branches of Atom cores", "ADL069 and SRF7",
	     INTEL_ADL069, CORE_ICE_LAKE, &far_return_workload, EV_BRANCHES, EVTSEL_OS, .max_error = 1)

TRIGGER_TEST(intel_bdm126, "Counters 4 to 7 do not count user-only events", "BDM126",
	     INTEL_BDM126, CORE_SKYLAKE, &countdown_workload, EV_BRANCHES, EVTSEL_USR,
	     .excluded_counters = ~COUNTERS_4_TO_7, .ring = 3, .min_error = -1)

TRIGGER_TEST(intel_bj90, "Taken branches overcount", "BJ90",
	     INTEL_BJ90, CORE_SKYLAKE, &mixed_workload, EV_TAKEN, EVTSEL_OS, .max_error = 1)

TRIGGER_TEST(intel_bv52, "IRET counts as more than one instruction", "BV52",
	     INTEL_BV52, CORE_ICE_LAKE, &interrupt_return_workload, EV_INSTRUCTIONS, EVTSEL_OS,
	     .max_error = MAX_EXCESS_PER_TRIGGER)

/* The symptom is a count of cycles, which has no upper limit. */
TRIGGER_TEST(intel_hsd73, "An inverted counter mask ignores the ring filter", "HSD73",
	     INTEL_HSD73, CORE_SKYLAKE, &countdown_workload, EV_CYCLES,
	     EVTSEL_USR | EVTSEL_INV | FIELD_PREP(EVTSEL_CMASK, 2), .max_error = INT64_MAX / ITERATIONS)

TRIGGER_TEST(intel_skl090, "Counters 4 to 7 count while CTR_Frz is set", "SKL090",
	     INTEL_SKL090, CORE_SKYLAKE, &countdown_workload, EV_BRANCHES, EVTSEL_OS,
	     .excluded_counters = ~COUNTERS_4_TO_7, .is_frozen = true, .max_error = 1)

TRIGGER_TEST(intel_skl091, "REP STOS counts as more than one instruction", "SKL091",
	     INTEL_SKL091, CORE_ICE_LAKE, &string_store_workload, EV_INSTRUCTIONS, EVTSEL_OS,
	     .max_error = MAX_EXCESS_PER_TRIGGER)
/* clang-format on */

static const char *require_listed_bdm126(const struct pmu *pmu)
{
	REQUIRE(erratum_applies(INTEL_BDM126, &pmu->cpu_info), "needs a Broadwell core");
	return require_intel_bdm126(pmu);
}

TEST(errata, intel_bdm126_workaround, "Ring 3 is counted exactly by counters 0 to 3, or with both ring bits",
     .requirement = require_listed_bdm126, .source = "Intel specification updates, BDM126")
{
	struct counter_config config = make_trigger_config(t->pmu, &intel_bdm126_trigger, EVTSEL_ALL_RINGS);

	for_each_counter(counter, get_event_counters(t->pmu, EV_BRANCHES) & COUNTERS_0_TO_3)
		config_add_event(&config, t->pmu, counter, EV_BRANCHES, EVTSEL_USR);
	expect_exact(t, "events", &config,
		     &(struct workload_run){ .workload = &countdown_workload, .ring = 3 });
}
