#include "harness/pmu_state.h"

#include "harness/erratum.h"
#include "harness/result.h"
#include "pmu/window.h"

/*
 * A state is stuck only if it survives this number of resets, SETTLE_CYCLES apart. A slowly clocked counter,
 * a PEBS assist or a hypervisor can change the state once more after a counter has stopped.
 */
#define RESET_ATTEMPTS 4
#define SETTLE_CYCLES  10000

typedef u64 counter_finder(const struct pmu *pmu, u64 counters);

static u64 find_set_status_bits(const struct pmu *pmu, u64 counters)
{
	return pmu->global_status ? rdmsr(pmu->global_status) & counters : 0;
}

/* A reset zeroes the counters, so only one with another value can be running. */
static u64 find_running_counters(const struct pmu *pmu, u64 counters)
{
	u64 running = 0;

	for_each_counter(counter, counters) {
		u64 count = counter_read(pmu, counter);

		if (!count)
			continue;
		spin_cycles(SETTLE_CYCLES);
		if (counter_read(pmu, counter) != count)
			running |= BIT(counter);
	}
	return running;
}

/* Returns those of `counters` that `find` returns now and after each of RESET_ATTEMPTS resets. */
static u64 find_stuck_counters(struct pmu *pmu, u64 counters, counter_finder *find)
{
	counters = find(pmu, counters);
	for (unsigned attempt = 0; counters && attempt < RESET_ATTEMPTS; attempt++) {
		spin_cycles(SETTLE_CYCLES);
		pmu_reset(pmu);
		counters = find(pmu, counters);
	}
	return counters;
}

/* Zeroes `counter` while it is enabled and then resets the PMU, as Intel's workaround for BV38 requires. */
static void restart_counter(struct pmu *pmu, unsigned counter)
{
	struct counter_config config = make_any_event_config(pmu, BIT(counter), EVTSEL_ALL_RINGS);

	counter_write_control(pmu, counter, config.select[counter] | EVTSEL_EN);
	wrmsr(pmu->global_ctrl, make_global_ctrl(pmu, BIT(counter)));
	counter_write(pmu, counter, 0);
	pmu_reset(pmu);
}

static void exclude_counter(struct test *t, unsigned counter)
{
	TEXT(name, 16);

	t->pmu->usable &= ~BIT(counter);
	t->pmu->stuck_counters |= BIT(counter);
	text_add_counter(&name, counter);
	add_warning(t, "counter %s cannot be reset, so later tests do not use it", name.data);
}

static void report_stuck_status(struct test *t, unsigned counter)
{
	const struct symptom symptom = { .field = FIELD_STATUS,
					 .effect = EFFECT_WRONG,
					 .counters = BIT(counter),
					 .conditions = WHEN_DISABLED_AT_OVERFLOW,
					 .error = 1,
					 .total = 1,
					 .unit = "resets" };

	set_counter_context(t, counter);
	add_failure_detail(t, "msr=0x%x status_at_entry=0x%lx", t->pmu->global_status,
			   t->pmu->status_at_entry);
	if (!report_known_symptom(t, &symptom))
		expect_bits(t, "status_clears", BIT(counter), 0);
}

void verify_idle_pmu(struct test *t)
{
	struct pmu *pmu = t->pmu;

	/* Firmware can restart its own counters in SMM, also with intrusive=yes. */
	u64 counters = pmu->usable & ~pmu->firmware_counters;

	for_each_counter(counter, find_stuck_counters(pmu, counters, find_running_counters)) {
		set_counter_context(t, counter);
		add_failure(t, "pmu_idle", "stopped", "counting", "");
		exclude_counter(t, counter);
	}
	for_each_counter(counter, find_stuck_counters(pmu, counters & pmu->usable, find_set_status_bits)) {
		report_stuck_status(t, counter);
		restart_counter(pmu, counter);
		if (find_set_status_bits(pmu, BIT(counter)))
			exclude_counter(t, counter);
	}
	clear_check_context(t);
}
