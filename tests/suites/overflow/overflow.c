#include "suites/overflow/overflow.h"

#include "cpu/apic.h"

bool run_single_overflow(struct test *t, struct sampler *sampler, const struct counter_config *config,
			 u64 period)
{
	const struct workload_run run = { .workload = &poll_workload,
					  .iterations = (period + LOST_NMI_EVENTS) /
							poll_workload.events_per_iteration[EV_INSTRUCTIONS],
					  .data = (void *)&sampler->handled_count };
	unsigned counter = find_first_bit(config->counters);

	sampler->one_shot = true;
	sampler->period[counter] = period;
	sample_source_start(&sampler->source, t->pmu, config);
	run_workload_in_window(&run, sampler->source.window);
	sample_source_stop(&sampler->source);
	return sampler->handled_count;
}

void run_unhandled_overflow(struct test *t, unsigned counter, u64 flags)
{
	struct counter_config config = make_any_event_config(t->pmu, BIT(counter), EVTSEL_ALL_RINGS | flags);
	struct window window;

	counter_write(t->pmu, counter, -SHORT_PERIOD);
	window_prepare(&window, t->pmu, &config);
	run_workload_in_window(
		&(struct workload_run){ .workload = &chain_workload, .iterations = 4 * SHORT_PERIOD },
		&window);
	window_release(t->pmu, &config);
}

u64 flush_pending_nmi(void)
{
	u64 late = nmi_get_stats()->late;

	nmi_expect_late(1);
	apic_write(APIC_LVTPC, LVT_NMI);
	nmi_drain();
	apic_write(APIC_LVTPC, LVT_NMI | LVT_MASKED);
	return nmi_get_stats()->late - late;
}

u64 report_stuck_status(struct test *t)
{
	u64 stuck = t->pmu->global_status ? rdmsr(t->pmu->global_status) & t->pmu->usable : 0;
	struct symptom symptom = { .field = FIELD_STATUS,
				   .effect = EFFECT_WRONG,
				   .counters = stuck,
				   .conditions = WHEN_DISABLED_AT_OVERFLOW,
				   .error = count_bits(stuck),
				   .total = count_bits(t->pmu->usable),
				   .unit = "counters" };

	return report_known_symptom(t, &symptom) ? stuck : 0;
}

u64 get_overflow_counters(const struct test *t)
{
	return make_any_event_config(t->pmu, t->pmu->usable, 0).counters;
}
