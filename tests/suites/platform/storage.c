/*
 * Tests of the counter and control registers as storage: bit retention, carry propagation, and agreement
 * between MSR aliases and RDPMC.
 */
#include "cpu/user.h"
#include "harness/erratum.h"
#include "harness/measurement.h"
#include "pmu/amd/regs.h"
#include "suites/common/sources.h"
#include "workloads/workloads.h"

#define CONTROL_FIELDS                                                                            \
	(EVTSEL_EVENT | EVTSEL_UMASK | EVTSEL_ALL_RINGS | EVTSEL_EDGE | EVTSEL_INT | EVTSEL_INV | \
	 EVTSEL_CMASK)

#define CARRY_EVENTS 200
DERIVED_BOUND(carry_events, "At least 1 event per iteration, for each event that the carry test selects");

/*
 * This is several times the cycles or slots that CARRY_EVENTS iterations take. The exact-count tests cover
 * the carries into the lower bits.
 */
#define MAX_CARRY_INCREMENT BIT(18)
ESTIMATED_BOUND(carry_increment, 200,
		"At most 2^18 events in 200 iterations: that is several times their cycles or slots");

/* An increment between MAX_CARRY_INCREMENT and MAX_SMI_INCREMENT may be due to an SMI, so it is retried. */
#define MAX_SMI_INCREMENT BIT(29)

/* Returns the content of a counter after `value` is written. A `narrow` write sign-extends bit 31. */
static u64 get_stored_value(u64 value, u64 mask, bool narrow)
{
	return (narrow ? sign_extend(value, 32) : value) & mask;
}

/* Rotates `pattern` left by `counter` bits. Distinct values reveal two counters that share storage. */
static u64 rotate_pattern(u64 pattern, unsigned counter)
{
	return pattern << counter | pattern >> 1 >> (63 - counter);
}

static void expect_read_back(struct test *t, u64 pattern)
{
	const struct pmu *pmu = t->pmu;

	for_each_counter(counter, pmu->usable)
		counter_write(pmu, counter, rotate_pattern(pattern, counter));

	for_each_counter(counter, pmu->usable) {
		const struct counter_regs *regs = &pmu->counter[counter];
		u64 expected =
			get_stored_value(rotate_pattern(pattern, counter), regs->mask, regs->count_is_narrow);
		u64 observed = counter_read(pmu, counter);

		if (observed != expected)
			set_counter_context(t, counter);
		expect_bits(t, "read_back", observed, expected);
	}
}

TEST(platform, width, "Every bit of every counter stores both 1 and 0", .requirement = require_counters,
     .source = SOURCE_COUNTERS)
{
	for (unsigned bit = 0; bit < 64; bit++) {
		expect_read_back(t, BIT(bit));
		expect_read_back(t, ~BIT(bit));
	}
}

struct carry_trial {
	const struct pmu *pmu;
	u64 counters;
	struct window window;
	unsigned bit;
	u64 start[MAX_COUNTERS], increment[MAX_COUNTERS];
};

/*
 * Presets each counter of the carry_trial `context` to just below 2^bit and counts past that value. Returns
 * false if an SMI may have inflated an increment, since no counter is left to detect SMIs on AMD CPUs.
 */
static bool count_across_bit(struct disturbance_detector *detector, void *context)
{
	const struct workload_run run = { .workload = &chain_workload, .iterations = CARRY_EVENTS };
	struct carry_trial *trial = context;
	const struct pmu *pmu = trial->pmu;
	bool may_include_smi = false;

	(void)detector;
	for_each_counter(counter, trial->counters) {
		counter_write(pmu, counter, BIT(trial->bit) - CARRY_EVENTS / 2);
		trial->start[counter] = counter_read(pmu, counter);
	}
	run_workload_in_window(&run, &trial->window);

	for_each_counter(counter, trial->counters) {
		u64 increment =
			(counter_read(pmu, counter) - trial->start[counter]) & pmu->counter[counter].mask;

		trial->increment[counter] = increment;
		may_include_smi |= increment > MAX_CARRY_INCREMENT && increment <= MAX_SMI_INCREMENT;
	}
	return !may_include_smi;
}

static void expect_carry_into(struct test *t, const struct counter_config *config,
			      struct disturbance_detector *detector, struct carry_trial *trial)
{
	struct retry_result retries = retry_until_clean(detector, count_across_bit, trial);

	/* An excess that recurs without a detected disturbance is checked, because it may be a defect. */
	if (!retries.is_clean && !retries.unusable_attempts) {
		TEXT(reason, 160);

		text_add_retry_failure(&reason, &retries);
		mark_inconclusive(t, "%s", reason.data);
		return;
	}

	for_each_counter(counter, config->counters) {
		u64 increment = trial->increment[counter];

		if (increment < CARRY_EVENTS || increment > MAX_CARRY_INCREMENT) {
			set_config_context(t, config, counter);
			append_check_context(t, "bit=%u", trial->bit);
			add_failure_detail(t, "written=0x%lx read=0x%lx", trial->start[counter],
					   counter_read(t->pmu, counter));
		}
		expect_at_least(t, "advance", increment, CARRY_EVENTS, &carry_events_bound);
		expect_at_most(t, "advance", increment, MAX_CARRY_INCREMENT, &carry_increment_bound);
	}
}

TEST(platform, carry, "A count carries into every bit, and wraps to 0 at the counter width",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	struct counter_config config = make_any_event_config(t->pmu, t->pmu->usable, EVTSEL_ALL_RINGS);
	struct carry_trial trial = { .pmu = t->pmu, .counters = config.counters };
	struct counter_config window_config = config;
	struct disturbance_detector detector;

	detector_init(&detector, t->pmu, &window_config, 0);
	window_prepare(&trial.window, t->pmu, &window_config);
	for (trial.bit = find_last_bit(CARRY_EVENTS); trial.bit <= t->pmu->width; trial.bit++)
		expect_carry_into(t, &config, &detector, &trial);
}

/* Returns the event select bits that `counter` must store. The width of CNT_MASK is model-specific on AMD. */
static u64 get_control_fields(const struct pmu *pmu, unsigned counter)
{
	const struct cpu_info *cpu_info = &pmu->cpu_info;
	u64 fields = CONTROL_FIELDS;

	if (cpu_info->architecture != ARCH_AMD)
		return fields;
	if (cpu_info->family >= FAMILY_ZEN && !core_is_between(cpu_info, CORE_ZEN1, CORE_ZEN4))
		fields &= ~BIT(31);

	/* A hypervisor may drop the remaining bits. */
	if (cpu_info->hypervisor)
		return fields;
	if (cpu_info->family >= FAMILY_ZEN)
		fields |= AMD_EVTSEL_GUEST_ONLY | AMD_EVTSEL_HOST_ONLY;
	if (cpu_info->has_precise_retire && counter == AMD_EXACT_RETIRE_COUNTER)
		fields |= AMD_EVTSEL_EXACT_RETIRE;
	return fields;
}

TEST(platform, controls, "Every documented bit of a counter's event select stores both 1 and 0",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	for_each_counter(counter, t->pmu->usable & GENERAL_COUNTERS) {
		/* The Merge event sets all 12 bits of AMD's event select field. */
		u64 fields = get_control_fields(t->pmu, counter) | t->pmu->merge_select;
		u32 control = t->pmu->counter[counter].control;

		set_counter_context(t, counter);
		add_failure_detail(t, "msr=0x%x", control);
		for_each_bit(bit, fields) {
			wrmsr(control, BIT(bit));

			u64 observed = rdmsr(control) & fields;
			struct symptom symptom = { .field = FIELD_SELECT_VALUE,
						   .effect = EFFECT_WRONG,
						   .counters = BIT(counter),
						   .error = observed != BIT(bit),
						   .total = 1,
						   .unit = "reads" };

			if (!report_known_symptom(t, &symptom))
				expect_bits(t, "read_back", observed, BIT(bit));
		}
	}
	set_skip_reason(t, "needs a general counter that firmware does not use");
}

/* Writes a random value and its complement to `write_msr`, and checks that `read_msr` returns each. */
static void expect_same_register(struct test *t, unsigned counter, u32 write_msr, u32 read_msr, u64 mask,
				 bool narrow)
{
	u64 value = test_get_random(t) & mask;

	set_counter_context(t, counter);
	add_failure_detail(t, "written_msr=0x%x read_msr=0x%x", write_msr, read_msr);
	for (int pass = 0; pass < 2; pass++, value ^= mask) {
		wrmsr(write_msr, value);
		expect_bits(t, "alias", rdmsr(read_msr) & mask, get_stored_value(value, mask, narrow));
	}
}

TEST(platform, aliases, "A counter's legacy and extended MSRs are one register",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	for_each_counter(counter, t->pmu->usable) {
		const struct counter_regs *regs = &t->pmu->counter[counter];

		if (regs->alias_count) {
			expect_same_register(t, counter, regs->count, regs->alias_count, regs->mask,
					     regs->count_is_narrow);
			expect_same_register(t, counter, regs->alias_count, regs->count, regs->mask,
					     regs->alias_is_narrow);
		}
		if (regs->alias_control) {
			expect_same_register(t, counter, regs->control, regs->alias_control,
					     get_control_fields(t->pmu, counter), false);
			expect_same_register(t, counter, regs->alias_control, regs->control,
					     get_control_fields(t->pmu, counter), false);
		}
	}
	set_skip_reason(
		t, "needs counters with two addresses: AMD's PerfCtrExtCore, or Intel's full-width writes");
}

extern const u8 rdpmc_in_ring3[];

static void call_rdpmc_without_pce(void *index)
{
	write_cr4(read_cr4() & ~CR4_PCE);
	user_call(*(u32 *)index, 0, 0, 0, rdpmc_in_ring3);
}

/* Both vendors' instruction references specify #GP(0) for RDPMC at CPL 3 while CR4.PCE is clear. */
static void expect_unprivileged_rdpmc_fault(struct test *t, unsigned counter)
{
	const u64 cr4 = read_cr4();
	u32 index = t->pmu->counter[counter].rdpmc;
	struct trap_frame trap;
	bool trapped = trap_catch_exceptions(call_rdpmc_without_pce, &index, &trap);

	write_cr4(cr4);
	set_counter_context(t, counter);
	if (trapped)
		add_failure_detail(t, "vector=%lu", trap.vector);
	expect_equal(t, "gp_without_pce", trapped && trap.vector == VECTOR_GP, true);
}

TEST(platform, rdpmc, "RDPMC returns the same value as RDMSR, in ring 0 and, only with CR4.PCE, in ring 3",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	const struct pmu *pmu = t->pmu;
	u64 pattern = test_get_random(t);

	for (int pass = 0; pass < 2; pass++, pattern = ~pattern) {
		for_each_counter(counter, pmu->usable)
			counter_write(pmu, counter, rotate_pattern(pattern, counter));

		for_each_counter(counter, pmu->usable) {
			const struct counter_regs *regs = &pmu->counter[counter];

			for (unsigned ring = 0; ring <= 3; ring += 3) {
				set_counter_context(t, counter);
				append_check_context(t, "ring=%u", ring);

				u64 value = ring ? user_call(regs->rdpmc, 0, 0, 0, rdpmc_in_ring3)
						 : rdpmc(regs->rdpmc);

				expect_bits(t, "value", value & regs->mask, counter_read(pmu, counter));
			}
		}
	}
	for_each_counter(counter, pmu->usable)
		expect_unprivileged_rdpmc_fault(t, counter);
}
