/*
 * Models PEBS. An overflow arms a counter, its next event triggers the assist, and the assist writes a
 * record.
 */
#include "model/intel/encodings.h"
#include "model/intel/pebs_buffer.h"
#include "model/intel/pebs_errata.h"
#include "model/lvt.h"

FAULT(wrong_owner, "pebs-wrong-owner", "skylake",
      "with two counters armed, a record names the one that did not trigger it");
FAULT(owner_missing, "pebs-status-omits-owner", "skylake",
      "PMC2's bit is never set in the status field of a record");
FAULT(triggers_at_overflow, "pebs-triggers-early", "haswell",
      "the event that overflows a counter triggers the assist too, so the period is one short");
FAULT(pdist_skids, "pebs-pdist-skids", "sapphirerapids",
      "a counter with precise distribution records the event after the one that overflows it");
FAULT(record_lost, "pebs-record-lost", "skylake",
      "one assist in 50 reloads its counter and writes no record");
FAULT(never_arms, "pebs-never-arms", "icelake",
      "an overflow does not arm PEBS, so no record is ever written");
FAULT(no_reload, "pebs-no-reload", "alderlake",
      "an assist writes its record and leaves the counter as it is");
FAULT(record_doubled, "pebs-record-doubled", "icelake", "one assist in 50 writes its record twice");
FAULT(threshold_no_pmi, "pebs-threshold-no-pmi", "skylake",
      "reaching the threshold sets the status bit and raises no interrupt");
FAULT(threshold_no_status, "pebs-threshold-no-status", "icelake",
      "reaching the threshold raises the interrupt and does not set the status bit");
FAULT(status_not_cleared, "pebs-status-left-set", "skylake",
      "an assist leaves its counter's overflow bit set");
FAULT(clears_plain, "pebs-clears-plain-overflow", "haswell",
      "an assist clears the overflow bits of counters that do not use PEBS");
FAULT(always_adaptive, "pebs-always-adaptive", "icelake",
      "records carry the groups of PEBS_DATA_CFG although their counter's adaptive bit is clear");
FAULT(fixed_not_adaptive, "pebs-fixed-not-adaptive", "sapphirerapids",
      "the adaptive bits of the fixed counters have no effect");

#define SHORT_ARMING_DELAY 14 /* maximum, in instructions */
#define LONG_ARMING_DELAY  30
#define MIN_PDIST_PERIOD   128
#define DATA_CFG_BITS	   (BITS(3, 0) | PEBS_DATA_LBR_ENTRIES)
#define LINEAR_BITS	   57

/*
 * Selects how a second armed counter is handled when the first one triggers an assist. For formats up to 2,
 * the published descriptions disagree.
 */
enum collision_policy {
	COLLISION_MERGE,	      /* reloaded too, with no separate record */
	COLLISION_DEFER,	      /* separate record, which still flags a first counter with reset 0 */
	COLLISION_DEFER_CLEAR_STATUS, /* separate record, with its status bit already cleared */
};

struct trigger {
	struct event_timer timer;
	struct pebs *pebs;
	unsigned counter_index;
	bool arming; /* `timer` measures the arming delay, during which events are ignored */
};

struct pebs {
	u64 enable, data_cfg, ds_area;
	u64 counters; /* counters set in `enable`; this and the next three are masks */
	u64 armed;
	u64 waiting; /* armed and running, with `timer` armed */
	u64 stale_status;
	struct trigger triggers[MAX_COUNTERS];
	u64 forced; /* mask of counters whose assist an erratum runs when `forced_timer` fires */
	struct event_timer forced_timer;
};

bool has_pebs(struct cpu *cpu)
{
	return has_intel_pmu(cpu) && intel_get_pmu_info(cpu)->pebs_counters;
}

u64 pebs_get_enabled(const struct cpu *cpu)
{
	const struct pebs *pebs = unit_get_state(cpu, "intel_pebs");

	return pebs ? pebs->counters : 0;
}

/* Erratum SKL018 traces instructions, but only while a not-taken branch can trigger an assist. */
static void set_waiting_counters(struct cpu *cpu, struct pebs *pebs, u64 waiting)
{
	u64 events = 0;

	pebs->waiting = waiting;
	for_each_bit(counter_index, waiting)
		events |= counter_get_config(cpu, counter_index)->events;
	errata_set_pebs_waiting(
		cpu, events & (EVS(INSTRUCTIONS) | EVS(OPS) | EVS(COND_NOT_TAKEN) | EVS(MISSED_NOT_TAKEN)));
}

static void disarm_counters(struct cpu *cpu, struct pebs *pebs, u64 counter_mask)
{
	for_each_bit(counter_index, counter_mask & pebs->waiting)
		event_timer_cancel(cpu, &pebs->triggers[counter_index].timer);
	set_waiting_counters(cpu, pebs, pebs->waiting & ~counter_mask);
	pebs->armed &= ~counter_mask;
	pebs->stale_status &= pebs->armed & pebs->counters ? ~counter_mask : 0;
}

static void arm_trigger_timer(struct cpu *cpu, struct trigger *trigger, u64 events, u8 rings, u64 count)
{
	event_timer_cancel(cpu, &trigger->timer);
	trigger->timer.events = events;
	trigger->timer.rings = rings;
	set_waiting_counters(cpu, trigger->pebs, trigger->pebs->waiting | BIT(trigger->counter_index));
	event_timer_set(cpu, &trigger->timer, count);
}

/*
 * Only instructions trigger an assist, not interrupt deliveries. A counter with CMASK and INV counts cycles.
 */
static void wait_for_event(struct cpu *cpu, struct trigger *trigger, u64 count)
{
	const struct counter_config *config = counter_get_config(cpu, trigger->counter_index);
	u64 events = config->threshold && config->invert
			     ? EVS(CYCLES)
			     : config->events & ~(EVS_DELIVERIES | EVS(FAST_STRING));

	trigger->arming = false;
	arm_trigger_timer(cpu, trigger, events, config->rings, count * max_u64(config->divisor, 1));
}

static bool is_adaptive(struct cpu *cpu, unsigned counter_index)
{
	u64 select = counter_get_config(cpu, counter_index)->select;

	if (counter_index < FIRST_FIXED_COUNTER)
		return (select & EVTSEL_ADAPTIVE) || is_injected(cpu, &always_adaptive);
	return (select & FIXED_CTRL_ADAPTIVE) && !is_injected(cpu, &fixed_not_adaptive);
}

static u64 get_period(struct cpu *cpu, const struct pebs *pebs, unsigned counter_index)
{
	return BIT(get_counter_width(intel_get_pmu_info(cpu), counter_index)) -
	       pebs_get_reset_value(cpu, pebs->ds_area, counter_index);
}

static enum collision_policy get_collision_policy(struct cpu *cpu)
{
	if (pebs_get_format(cpu) >= PEBS_FORMAT_APPLICABLE)
		return get_seeded_choice("pebs-armed-counters-merge", 2) ? COLLISION_MERGE : COLLISION_DEFER;
	return get_seeded_choice("pebs-second-record", COLLISION_DEFER_CLEAR_STATUS + 1);
}

/*
 * Returns the mask of counters that this assist samples: those that the instruction triggered or, under
 * COLLISION_MERGE, all armed counters.
 */
static u64 get_sampled_counters(struct cpu *cpu, struct pebs *pebs, unsigned first)
{
	u64 sampled = BIT(first);

	if (get_collision_policy(cpu) == COLLISION_MERGE)
		return sampled | (pebs->armed & pebs->counters);
	for_each_bit(counter_index, pebs->waiting)
		if (!pebs->triggers[counter_index].arming &&
		    !event_timer_get_remaining(cpu, &pebs->triggers[counter_index].timer))
			sampled |= BIT(counter_index);
	return sampled;
}

static u64 get_record_status(struct cpu *cpu, const struct pebs *pebs, unsigned first, u64 sampled)
{
	u64 others = pebs->armed & pebs->counters & ~BIT(first);
	u64 reported_bits = is_injected(cpu, &owner_missing) ? ~BIT(2) : UINT64_MAX;
	u64 snapshot = (counters_get_status(cpu) | pebs->stale_status) & reported_bits;

	if (pebs_get_format(cpu) >= PEBS_FORMAT_APPLICABLE)
		return others && is_injected(cpu, &wrong_owner) ? BIT(find_first_bit(others))
								: sampled & reported_bits;
	return snapshot;
}

static enum store_result write_records(struct cpu *cpu, struct pebs *pebs, unsigned first, u64 sampled,
				       const struct retired *retired)
{
	struct pebs_sample sample = { .retired = retired,
				      .status = get_record_status(cpu, pebs, first, sampled) };
	unsigned copies = errata_get_pebs_record_count(cpu, first, get_period(cpu, pebs, first));
	enum store_result stored = STORED;
	struct pebs_bytes record;

	for_each_bit(counter_index, sampled) {
		sample.is_memory_event |= (counter_get_config(cpu, counter_index)->events & EVS_MEMORY) != 0;
		if (is_counting_stalled_loads(counter_get_config(cpu, counter_index)))
			sample.min_latency = get_load_latency_threshold(cpu);
		sample.groups |= is_adaptive(cpu, counter_index) ? pebs->data_cfg : 0;
	}
	pebs_build_record(cpu, &sample, &record);
	copies = should_inject_fault(cpu, &record_lost, 50)
			 ? 0
			 : copies + should_inject_fault(cpu, &record_doubled, 50);
	for (unsigned i = 0; i < copies; i++) {
		enum store_result result = pebs_store_record(cpu, pebs->ds_area, &record);

		if (i == 0 || result == STORED_AT_THRESHOLD)
			stored = result;
	}
	return stored;
}

static void reload_counters(struct cpu *cpu, struct pebs *pebs, u64 sampled)
{
	u64 cleared = is_injected(cpu, &status_not_cleared) ? 0 : sampled;

	for_each_bit(counter_index, sampled) {
		u64 reset = pebs_get_reset_value(cpu, pebs->ds_area, counter_index);

		if (!is_injected(cpu, &no_reload))
			counter_write(cpu, counter_index, reset, VIA_MSR);
		if (!reset && pebs->waiting && get_collision_policy(cpu) == COLLISION_DEFER)
			pebs->stale_status |= BIT(counter_index);
	}
	if (get_collision_policy(cpu) == COLLISION_DEFER_CLEAR_STATUS)
		cleared |= pebs->armed & pebs->counters;
	if (is_injected(cpu, &clears_plain))
		cleared |= intel_get_pmu_info(cpu)->counters & ~pebs->counters;
	counters_change_status(cpu, cleared, 0);
}

static void signal_threshold(struct cpu *cpu)
{
	if (!is_injected(cpu, &threshold_no_status) && !should_omit_threshold_status(cpu))
		counters_change_status(cpu, 0, GLOBAL_STATUS_OVF_BUFFER);
	if (!is_injected(cpu, &threshold_no_pmi))
		pmi_raise(cpu);
}

/*
 * Behaviour with a full buffer is documented only for Goldmont. The counter's overflow PMI is raised after
 * the assist.
 */
static void run_assist(struct cpu *cpu, struct pebs *pebs, unsigned first, const struct retired *retired)
{
	u64 sampled = get_sampled_counters(cpu, pebs, first);
	enum store_result stored = write_records(cpu, pebs, first, sampled, retired);
	bool interrupt_enabled = false;

	disarm_counters(cpu, pebs, sampled);
	if (stored == BUFFER_FULL && is_core_in(intel_get_pmu_info(cpu)->core, CORES(GLM, GLP)))
		counters_change_status(cpu, sampled, GLOBAL_STATUS_OVF_BUFFER);
	else if (stored != BUFFER_FULL || get_seeded_choice("pebs-reloads-when-full", 2))
		reload_counters(cpu, pebs, sampled);
	if (stored == STORED_AT_THRESHOLD)
		signal_threshold(cpu);
	for_each_bit(counter_index, sampled)
		interrupt_enabled |= counter_get_config(cpu, counter_index)->interrupt;
	if (interrupt_enabled || (stored == BUFFER_FULL && should_interrupt_when_full(cpu)))
		pmi_raise(cpu);
}

/* Runs the assist of the armed counter `counter_index` after the next instruction, whatever its event is. */
static void force_assist(struct cpu *cpu, struct pebs *pebs, unsigned counter_index)
{
	pebs->forced |= BIT(counter_index);
	event_timer_set(cpu, &pebs->forced_timer, 1);
}

static void on_forced_timer(struct cpu *cpu, void *context, const struct retired *retired)
{
	struct pebs *pebs = context;

	for_each_bit(counter_index, pebs->forced)
		if (pebs->armed & BIT(counter_index))
			run_assist(cpu, pebs, counter_index, retired);
	pebs->forced = 0;
}

static void on_smm_transition(struct cpu *cpu, void *self, bool entering)
{
	struct pebs *pebs = self;

	for_each_bit(counter_index, entering ? 0 : pebs->armed & pebs->counters & counters_get_enabled(cpu))
		if (counter_get_config(cpu, counter_index)->enabled &&
		    should_assist_after_smm(cpu, counter_index))
			force_assist(cpu, pebs, counter_index);
}

static void on_trigger_timer(struct cpu *cpu, void *context, const struct retired *retired)
{
	struct trigger *trigger = context;
	/* If an interrupt delivery overflowed a branch counter, the assist waits for the next branch. */
	bool no_event = !(trigger->timer.events & ~EVS_BRANCHES) && !retired->is_branch;

	if (trigger->arming || no_event)
		wait_for_event(cpu, trigger, 1);
	else if (should_delay_assist(cpu, retired))
		force_assist(cpu, trigger->pebs, trigger->counter_index);
	else
		run_assist(cpu, trigger->pebs, trigger->counter_index, retired);
}

static bool is_low_skid(struct cpu *cpu, unsigned counter_index)
{
	const struct intel_core *core = intel_get_pmu_info(cpu)->core;

	if (is_core_in(core, CORES(SNB, SKL)))
		return (counter_get_config(cpu, counter_index)->select & CODE_BITS) ==
		       CODE_PRECISE_INSTRUCTIONS;
	return (core->low_skid | core->pdist) & BIT(counter_index);
}

/* A KVM guest cannot tell which host counter it is assigned, so precise distribution is not guaranteed. */
static bool is_overflow_event_sampled(struct cpu *cpu, unsigned counter_index)
{
	const struct intel_core *core = intel_get_pmu_info(cpu)->core;

	if ((core->pdist & BIT(counter_index)) && !cpu->virtual)
		return !is_injected(cpu, &pdist_skids);
	if (is_low_skid(cpu, counter_index))
		return get_seeded_choice("pebs-low-skid-period-is-exact", 2);
	if (is_core_in(core, CORES(MRM, SKL) | CORES(BNL, SLM)))
		return is_injected(cpu, &triggers_at_overflow);
	return get_seeded_choice("pebs-period-is-exact", 2);
}

static void validate_config(struct cpu *cpu, const struct pebs *pebs, unsigned counter_index)
{
	u64 select = counter_get_config(cpu, counter_index)->select;

	if (!is_pebs_allowed(cpu, counter_index, select))
		report_misuse(cpu, "PEBS is not defined on counter %u for selector 0x%08x", counter_index,
			      (u32)select);
	if ((intel_get_pmu_info(cpu)->core->pdist & BIT(counter_index)) &&
	    get_period(cpu, pebs, counter_index) < MIN_PDIST_PERIOD)
		report_misuse(cpu, "precise distribution on counter %u needs a period of %d or more",
			      counter_index, MIN_PDIST_PERIOD);
}

static bool on_overflow(struct cpu *cpu, void *self, unsigned counter_index)
{
	struct pebs *pebs = self;
	struct trigger *trigger = &pebs->triggers[counter_index];

	if (!(pebs->counters & BIT(counter_index)))
		return false;
	validate_config(cpu, pebs, counter_index);
	if (is_injected(cpu, &never_arms))
		return true;
	pebs->armed |= BIT(counter_index);
	if (is_overflow_event_sampled(cpu, counter_index)) {
		wait_for_event(cpu, trigger, 0);
	} else if (is_low_skid(cpu, counter_index) || !get_seeded_choice("pebs-arming-takes-time", 2)) {
		wait_for_event(cpu, trigger, 1);
	} else {
		u64 max_delay =
			get_seeded_choice("pebs-arming-is-slow", 3) ? SHORT_ARMING_DELAY : LONG_ARMING_DELAY;

		trigger->arming = true;
		arm_trigger_timer(cpu, trigger, EVS(INSTRUCTIONS), RING_ANY,
				  get_random_between(cpu, 1, max_delay));
	}
	return true;
}

/*
 * Returns the counters in `counter_mask` that are triggered by the loads and stores of NMI delivery from ring
 * 3.
 */
static u64 get_nmi_triggered_counters(struct cpu *cpu, u64 counter_mask)
{
	u64 triggered = 0;

	for_each_bit(counter_index, counter_mask)
		if ((counter_get_config(cpu, counter_index)->events & EVS(LOAD_STORE)) &&
		    (counter_get_config(cpu, counter_index)->rings & RING_USER) &&
		    get_seeded_choice("pebs-nmis-touch-memory", 2))
			triggered |= BIT(counter_index);
	return triggered;
}

/*
 * A record triggered by NMI delivery has the handler's registers, and its eventing IP is the interrupted
 * instruction.
 */
static void on_branch(struct cpu *cpu, void *self, const struct branch *branch)
{
	const struct retired delivery = { .rip = branch->from, .next_rip = branch->to };
	struct pebs *pebs = self;

	if (branch->kind != EV_NMI || branch->from_ring != RING_USER)
		return;
	for_each_bit(counter_index, get_nmi_triggered_counters(cpu, pebs->waiting))
		if (pebs->waiting & BIT(counter_index))
			run_assist(cpu, pebs, counter_index, &delivery);
}

/* A counter stays armed while it is stopped or its PEBS_ENABLE bit is clear. */
void pebs_on_controls_changed(struct cpu *cpu)
{
	struct pebs *pebs = unit_get_state(cpu, "intel_pebs");
	u64 running;

	if (!pebs)
		return;
	running = counters_get_running(cpu) & pebs->counters;
	for_each_bit(counter_index, pebs->waiting & ~(pebs->counters & counters_get_enabled(cpu)))
		if (should_assist_after_disable(cpu))
			force_assist(cpu, pebs, counter_index);
	for_each_bit(counter_index, pebs->waiting & ~running)
		event_timer_cancel(cpu, &pebs->triggers[counter_index].timer);
	set_waiting_counters(cpu, pebs, pebs->waiting & running);
	for_each_bit(counter_index, pebs->armed & running & ~pebs->waiting)
		wait_for_event(cpu, &pebs->triggers[counter_index], 1);
	set_watch_flags(cpu, pebs, get_nmi_triggered_counters(cpu, running) ? WATCH_BRANCHES : 0);
}

void pebs_check_stopped(struct cpu *cpu, unsigned counter_index)
{
	if (pebs_get_enabled(cpu) & counters_get_running(cpu) & BIT(counter_index))
		report_misuse(cpu, "counter %u is changed while it runs with PEBS enabled", counter_index);
}

void pebs_on_counter_write(struct cpu *cpu, unsigned counter_index)
{
	struct pebs *pebs = unit_get_state(cpu, "intel_pebs");

	if (pebs && get_seeded_choice("pebs-write-disarms", 3))
		disarm_counters(cpu, pebs, BIT(counter_index));
}

static enum access_result write_enable(struct cpu *cpu, struct pebs *pebs, u64 value)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);
	u64 valid = pmu_info->pebs_counters;

	if (is_core_in(pmu_info->core, CORES(NHM, SKL)))
		valid |= PEBS_ENABLE_LOAD_LATENCY;
	if (is_core_in(pmu_info->core, CORE(SNB)))
		valid |= PEBS_ENABLE_PRECISE_STORE;
	if (value & ~valid)
		return RAISE_GP;
	pebs->enable = value;
	pebs->counters = value & pmu_info->pebs_counters;
	on_controls_changed(cpu);
	return HANDLED;
}

static bool has_data_cfg(struct cpu *cpu)
{
	return intel_get_pmu_info(cpu)->capabilities & PERF_CAP_PEBS_BASELINE;
}

static enum access_result pebs_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct pebs *pebs = self;

	if (msr == MSR_PEBS_ENABLE)
		return write_enable(cpu, pebs, value);
	if (msr == MSR_PEBS_DATA_CFG && has_data_cfg(cpu))
		return store_msr(&pebs->data_cfg, value, DATA_CFG_BITS);
	if (msr != MSR_DS_AREA)
		return UNHANDLED;
	return value == sign_extend(value, LINEAR_BITS) ? store_msr(&pebs->ds_area, value, UINT64_MAX)
							: RAISE_GP;
}

static enum access_result pebs_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct pebs *pebs = self;

	if (msr == MSR_PEBS_ENABLE)
		return return_msr_value(value, pebs->enable);
	if (msr == MSR_PEBS_DATA_CFG && has_data_cfg(cpu))
		return return_msr_value(value, pebs->data_cfg);
	return msr == MSR_DS_AREA ? return_msr_value(value, pebs->ds_area) : UNHANDLED;
}

static void pebs_reset(struct cpu *cpu, void *self)
{
	struct pebs *pebs = self;

	pebs->forced_timer =
		(struct event_timer){ EVS(INSTRUCTIONS), RING_ANY, on_forced_timer, .context = pebs };
	for_each_bit(counter_index, intel_get_pmu_info(cpu)->pebs_counters) {
		struct trigger *trigger = &pebs->triggers[counter_index];

		*trigger = (struct trigger){
			{ .fire = on_trigger_timer, .context = trigger }, pebs, counter_index, false
		};
	}
}

UNIT(intel_pebs, .size = sizeof(struct pebs), .applies = has_pebs, .reset = pebs_reset, .rdmsr = pebs_rdmsr,
     .wrmsr = pebs_wrmsr, .overflow = on_overflow, .branch = on_branch, .smm = on_smm_transition);

REQUIRE_FOR_FILE(has_pebs(cpu), "Intel PEBS");
REQUIRE(intel_get_pmu_info(cpu)->capabilities &PERF_CAP_PEBS_BASELINE, "adaptive PEBS", &always_adaptive,
	&fixed_not_adaptive);
REQUIRE(pebs_get_format(cpu) >= PEBS_FORMAT_APPLICABLE &&
		count_bits(intel_get_pmu_info(cpu)->pebs_counters) > 1,
	"PEBS format 3 or later on several counters", &wrong_owner);
REQUIRE(intel_get_pmu_info(cpu)->pebs_counters &BIT(2), "PEBS on counter 2", &owner_missing);
REQUIRE(intel_get_pmu_info(cpu)->core->pdist && !cpu->virtual, "a counter with precise distribution",
	&pdist_skids);
REQUIRE(is_core_in(intel_get_pmu_info(cpu)->core, CORES(MRM, SKL) | CORES(BNL, SLM)),
	"a P-core up to Skylake or an Atom up to Silvermont", &triggers_at_overflow);
