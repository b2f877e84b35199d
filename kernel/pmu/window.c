#include "pmu/window.h"

#include "pmu/errata.h"

_Static_assert(offsetof(struct window, open) == 8 && sizeof(struct msr_write) == 16 &&
		       offsetof(struct window, close) == 8 + 32 * 16,
	       "window_call.asm depends on this layout");

void config_add_raw(struct counter_config *config, unsigned counter, u64 select)
{
	config->counters |= BIT(counter);
	config->select[counter] = select;
	config->event[counter] = EV_RAW;
}

void config_add_event(struct counter_config *config, const struct pmu *pmu, unsigned counter,
		      enum event_id event, u64 flags)
{
	config_add_raw(config, counter, pmu->event[event].select | flags);
	config->event[counter] = event;
}

void config_add_smi_counter(struct counter_config *config, const struct pmu *pmu, unsigned counter,
			    enum event_id event)
{
	config_add_event(config, pmu, counter, event, EVTSEL_ALL_RINGS);
	config->smi_counters |= BIT(counter);
}

struct counter_config make_config(const struct pmu *pmu, u64 counters, enum event_id event, u64 flags)
{
	struct counter_config config = { 0 };

	for_each_counter(counter, counters & get_select_counters(pmu, event, flags))
		config_add_event(&config, pmu, counter, event, flags);
	return config;
}

/* Returns a configuration that gives each of `counters` the first of `events` that it can count. */
static struct counter_config make_first_event_config(const struct pmu *pmu, u64 counters, u64 flags,
						     const enum event_id *events, size_t count)
{
	struct counter_config config = { 0 };

	for (size_t i = 0; i < count; i++)
		for_each_counter(counter,
				 counters & get_select_counters(pmu, events[i], flags) & ~config.counters)
			config_add_event(&config, pmu, counter, events[i], flags);
	return config;
}

struct counter_config make_any_event_config(const struct pmu *pmu, u64 counters, u64 flags)
{
	static const enum event_id events[] = { EV_INSTRUCTIONS, EV_CYCLES, EV_REF_CYCLES, EV_SLOTS };

	return make_first_event_config(pmu, counters, flags, events, ARRAY_SIZE(events));
}

struct counter_config make_deterministic_config(const struct pmu *pmu, u64 counters, u64 flags)
{
	static const enum event_id events[] = { EV_CONDITIONAL, EV_BRANCHES, EV_INSTRUCTIONS };

	return make_first_event_config(pmu, counters, flags, events,
				       pmu->overcounts_far_transfers ? 1 : ARRAY_SIZE(events));
}

static void prepare_global_control(struct window *window, struct pmu *pmu,
				   const struct counter_config *config)
{
	window->write_count = 1;
	window->open[0] = (struct msr_write){ pmu->global_ctrl, make_global_ctrl(pmu, config->counters) };
	window->close[0] = (struct msr_write){ pmu->global_ctrl, make_global_ctrl(pmu, 0) };

	wrmsr(pmu->global_ctrl, window->close[0].value);
	for (u64 remaining = config->counters; remaining; remaining &= ~BIT(find_last_bit(remaining)))
		counter_write_control(pmu, find_last_bit(remaining),
				      config->select[find_last_bit(remaining)] | EVTSEL_EN);
}

static void prepare_enable_bits(struct window *window, struct pmu *pmu, const struct counter_config *config,
				u64 counters)
{
	for (u64 remaining = counters; remaining; remaining &= ~BIT(find_last_bit(remaining))) {
		unsigned counter = find_last_bit(remaining);
		u64 select = config->select[counter];

		window_append(window, pmu->counter[counter].control, select | EVTSEL_EN, select);
		counter_write_control(pmu, counter, select);
	}
	pmu->tested |= counters;
}

void window_prepare(struct window *window, struct pmu *pmu, const struct counter_config *config)
{
	window->write_count = 0;
	if (!config->counters)
		return;
	if (pmu->global_ctrl) {
		prepare_global_control(window, pmu, config);
		return;
	}
	prepare_enable_bits(window, pmu, config, config->counters & config->smi_counters);
	prepare_enable_bits(window, pmu, config, config->counters & ~config->smi_counters);
}

void window_append(struct window *window, u32 msr, u64 open, u64 close)
{
	for (u64 i = window->write_count; i; i--)
		window->close[i] = window->close[i - 1];
	window->close[0] = (struct msr_write){ msr, close };
	window->open[window->write_count++] = (struct msr_write){ msr, open };
}

void window_release(struct pmu *pmu, const struct counter_config *config)
{
	for_each_counter(counter, config->counters)
		counter_write_control(pmu, counter, 0);
}
