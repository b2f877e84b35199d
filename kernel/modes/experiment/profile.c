#include "modes/experiment/profile.h"

#include "cpu/smp.h"
#include "cpu/time.h"
#include "lib/number.h"
#include "nmi/nmi.h"

/* The default period is prime, so that it does not synchronize with a loop unless the plan rounds it. */
#define DEFAULT_PERIOD 100003

#define MAX_HASH_PROBES 16

/* These control the search for the period that yields a requested frequency. */
#define TUNING_ROUNDS  6
#define TUNING_SAMPLES 50
#define TUNING_STEP    32

static inline void add_hits(struct profile *profile, u64 address, u64 hits)
{
	u64 slot = address * GOLDEN_RATIO >> (64 - find_last_bit(PROFILE_SLOTS));

	profile->hits += hits;
	for (unsigned probe = 0; address && probe < MAX_HASH_PROBES; probe++) {
		struct hist_entry *entry = &profile->entries[(slot + probe) % PROFILE_SLOTS];

		if (!entry->hits || entry->address == address) {
			*entry = (struct hist_entry){ address, entry->hits + hits };
			return;
		}
	}
	profile->unattributed_hits += hits;
}

void profile_merge(struct profile *destination, const struct profile *source)
{
	destination->iterations += source->iterations;
	destination->ticks += source->ticks;
	destination->samples += source->samples;
	add_hits(destination, 0, source->unattributed_hits);
	for (const struct hist_entry *entry = source->entries; entry < source->entries + PROFILE_SLOTS;
	     entry++)
		if (entry->hits)
			add_hits(destination, entry->address, entry->hits);
}

struct hist_entry profile_pop_hottest(struct profile *profile)
{
	struct hist_entry *hottest = profile->entries, result;

	for (struct hist_entry *entry = profile->entries; entry < profile->entries + PROFILE_SLOTS; entry++)
		if (entry->hits > hottest->hits ||
		    (entry->hits == hottest->hits && entry->address < hottest->address))
			hottest = entry;
	result = *hottest;
	hottest->hits = 0;
	return result;
}

/* A period shorter than the handler would starve the target, so the handler itself enforces the limit. */
static inline void count_sample(struct sample_source *source, struct profile *profile)
{
	if (++profile->samples < profile->max_samples)
		return;
	profile->is_truncated = true;
	sample_source_throttle(source);
}

static void on_ip_sample(struct sample_source *source, const struct sample *sample)
{
	struct profile *profile = source->context;

	add_hits(profile, sample->ip, 1);
	count_sample(source, profile);
}

static void on_branch_sample(struct sample_source *source, const struct sample *sample)
{
	struct profile *profile = source->context;

	for (unsigned i = 0; i < sample->branch_count; i++)
		if (!profile->branch_filter ||
		    target_contains(profile->branch_filter, sample->branches[i].from))
			add_hits(profile, sample->branches[i].from, 1);
	count_sample(source, profile);
}

static struct sample_source *create_source(const struct profile_params *params, u64 period,
					   struct counter_config *config)
{
	const struct event_plan *plan = params->plan;
	const struct sample_params sample_params = {
		.type = plan->sample_type,
		.period = period,
		.counter = plan->needs_counter ? find_first_bit(plan->constraint.counters) : 0,
		.select = plan->constraint.select,
	};

	return sample_source_create(params->source_storage, &sample_params, config);
}

static void reset_profile(const struct test *t, struct profile *profile, const struct profile_params *params,
			  u64 period)
{
	memset(profile, 0, sizeof(*profile));
	profile->period = period;
	profile->max_samples = select_by_effort(t, 20000, 1000000);

	/* Branches are recorded in every ring, so an event with a ring filter keeps only the target's. */
	if ((params->plan->constraint.select & EVTSEL_ALL_RINGS) != EVTSEL_ALL_RINGS)
		profile->branch_filter = params->target;
}

/*
 * Samples `iterations` of the target at profile->period, and then continues until `profile` has `min_samples`
 * or the target has run for `timeout_ms`.
 */
static void sample_target(struct pmu *pmu, struct profile *profile, const struct profile_params *params,
			  u64 iterations, u64 min_samples, u64 timeout_ms)
{
	const struct work *work = &params->target->work;
	u64 timeout_ticks = mul_div_u64(get_tsc_hz(), timeout_ms * US_PER_MS, US_PER_SECOND);
	struct counter_config config;
	struct sample_source *source = create_source(params, profile->period, &config);

	source->on_sample = source->ops->has_branches ? on_branch_sample : on_ip_sample;
	source->context = profile;
	sample_source_start(source, pmu, &config);
	nmi_set_storm_limit(2 * profile->max_samples + NMI_STORM_LIMIT);
	while (!profile->is_truncated) {
		u64 slice_iterations = params->limits.max_slice_iterations;

		if (profile->iterations < iterations)
			slice_iterations = min_u64(slice_iterations, iterations - profile->iterations);
		else if (profile->samples >= min_samples || profile->ticks >= timeout_ticks)
			break;
		profile->ticks += measure_ticks(work->run, work, slice_iterations, source->window);
		profile->iterations += slice_iterations;
		smp_touch_watchdog();
	}
	sample_source_stop(source);
}

/*
 * Returns the period that yields the requested frequency, as measured in short runs that overwrite `profile`.
 * The target's event rate is constant, so the period needs no later adjustment.
 */
static u64 tune_period(struct test *t, struct profile *profile, const struct profile_params *params)
{
	u64 period = event_plan_round_period(params->plan, DEFAULT_PERIOD);

	for (int round = 0; round < TUNING_ROUNDS; round++) {
		reset_profile(t, profile, params, period);
		sample_target(t->pmu, profile, params, 0, TUNING_SAMPLES, select_by_effort(t, 50, 500));

		u64 rate_hz = mul_div_u64(profile->samples, get_tsc_hz(), profile->ticks);
		u64 estimate = profile->samples ? mul_div_u64(period, rate_hz, params->spec->freq)
						: period / TUNING_STEP;
		bool has_converged = estimate <= 2 * period && period <= 2 * estimate;

		/* An odd period is less likely to synchronize with a loop. */
		period = event_plan_round_period(params->plan, estimate | 1);
		if (has_converged || period == profile->period)
			break;
	}
	return period;
}

const char *collect_profile(struct test *t, struct profile *profile, const struct profile_params *params)
{
	u64 period = event_plan_round_period(params->plan, params->spec->period ?: DEFAULT_PERIOD);
	struct counter_config config;
	const char *reason = sample_source_check(create_source(params, period, &config), t->pmu);

	if (reason)
		return reason;
	if (params->spec->freq)
		period = tune_period(t, profile, params);
	reset_profile(t, profile, params, period);
	sample_target(t->pmu, profile, params, params->limits.iterations,
		      params->limits.open_ended ? select_by_effort(t, 200, 10000) : 0,
		      select_by_effort(t, 250, 5000));
	return NULL;
}
