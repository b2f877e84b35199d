#include "pmu/amd/brs.h"

#include "cpu/msr.h"

static bool is_brs_supported(const struct pmu *pmu)
{
	return pmu->brs && pmu->cpu_info.family == BRS_FAMILY;
}

const char *brs_check_usable(const struct pmu *pmu)
{
	if (!is_brs_supported(pmu))
		return "needs AMD Branch Sampling";
	if (!(get_event_counters(pmu, EV_TAKEN) & BIT(BRS_COUNTER)))
		return "needs counter 0, which the firmware uses; intrusive=yes takes it";
	return NULL;
}

struct counter_config brs_make_config(const struct pmu *pmu, u64 rings)
{
	return make_config(pmu, BIT(BRS_COUNTER), EV_TAKEN, rings);
}

void brs_reset(const struct pmu *pmu)
{
	if (!is_brs_supported(pmu))
		return;
	wrmsr_safe(MSR_AMD_DBG_EXTN_CFG, DBG_EXTN_CFG_BRS_ONES);
	wrmsr_safe(MSR_AMD_SAMP_BR_TO(0), BRS_POISON);
}

/* Enables recording on BRS_COUNTER. The write also clears VB and MSROFF. */
static void enable_recording(void)
{
	wrmsr(MSR_AMD_DBG_EXTN_CFG,
	      DBG_EXTN_CFG_BRS_ONES | DBG_EXTN_CFG_BRSMEN | FIELD_PREP(DBG_EXTN_CFG_PMC, BRS_COUNTER));
}

/*
 * Disables recording, which releases a delayed NMI. VB and MSROFF are preserved, because they identify the
 * valid records. Returns the previous value of DBG_EXTN_CFG.
 */
static u64 disable_recording(void)
{
	u64 config = rdmsr(MSR_AMD_DBG_EXTN_CFG);

	if (config & DBG_EXTN_CFG_BRSMEN)
		wrmsr(MSR_AMD_DBG_EXTN_CFG, (config & ~DBG_EXTN_CFG_BRSMEN) | DBG_EXTN_CFG_BRS_ONES);
	return config;
}

static unsigned get_record_count(u64 config)
{
	unsigned next = FIELD_GET(DBG_EXTN_CFG_MSROFF, config);

	if (!(config & DBG_EXTN_CFG_VB))
		return 0;
	return next ? next : BRS_DEPTH;
}

/* Disables recording, and reads into `sample` the records that follow the last poisoned entry. */
static void read_records(struct brs_sample *sample)
{
	sample->config = disable_recording();
	sample->count = 0;
	for (unsigned i = 0, records = get_record_count(sample->config); i < records; i++) {
		u64 to = rdmsr(MSR_AMD_SAMP_BR_TO(i));

		if (to == BRS_POISON)
			sample->count = 0;
		else
			sample->records[sample->count++] =
				(struct branch_record){ rdmsr(MSR_AMD_SAMP_BR_FROM(i)),
							sign_extend(to, find_last_bit(BRS_TO_IP) + 1) };
	}
}

static void on_overflow(struct sample_source *source, const struct sample *overflow)
{
	struct brs *brs = source->context;
	const struct overflow_sample *raw_overflow = overflow->raw;
	struct brs_sample raw;

	read_records(&raw);
	raw.rip = overflow->ip;
	raw.branches_since_overflow = raw_overflow->skid;
	if (brs->source.on_sample) {
		struct sample sample = *overflow;

		sample.type = SAMPLE_BRS;
		sample.branches = raw.records;
		sample.branch_count = raw.count;
		sample.raw = &raw;
		brs->source.on_sample(&brs->source, &sample);
	}
	brs->samples++;
	if (brs->running && !brs->sampler.one_shot)
		enable_recording();
}

static void start_brs(struct sample_source *source, struct pmu *pmu, const struct counter_config *config)
{
	struct brs *brs = container_of(source, struct brs, source);

	brs->samples = 0;
	brs->running = true;
	brs->sampler.period[BRS_COUNTER] = brs->period;
	brs->sampler.source = make_sample_source(&overflow_ops, on_overflow, brs);
	sample_source_start(&brs->sampler.source, pmu, config);
	source->window = brs->sampler.source.window;

	/* Reloads keep the phase, so every later overflow is also BRS_DEPTH branches early. */
	counter_write(pmu, BRS_COUNTER, -(brs->period - BRS_DEPTH));
	enable_recording();
}

/* The branches of the wait loop complete a recording that is in progress. */
static bool drain_brs(struct sample_source *source)
{
	return sample_source_drain(&container_of(source, struct brs, source)->sampler.source);
}

static void throttle_brs(struct sample_source *source)
{
	sample_source_throttle(&container_of(source, struct brs, source)->sampler.source);
}

static void stop_brs(struct sample_source *source)
{
	struct brs *brs = container_of(source, struct brs, source);

	brs->running = false;
	disable_recording();
	sample_source_stop(&brs->sampler.source);
}

static const char *check_brs(const struct sample_source *source, const struct pmu *pmu)
{
	(void)source;
	return brs_check_usable(pmu);
}

static struct sample_source *create_brs(void *storage, const struct sample_params *params,
					struct counter_config *config)
{
	struct brs *brs = storage;

	_Static_assert(sizeof(*brs) <= SAMPLE_SOURCE_MAX_SIZE, "struct brs must fit in the storage");
	*brs = (struct brs){ .period = params->period };
	config_add_raw(config, params->counter, params->select);
	return &brs->source;
}

const struct sample_source_ops brs_ops = {
	.create = create_brs,
	.check = check_brs,
	.start = start_brs,
	.drain = drain_brs,
	.throttle = throttle_brs,
	.stop = stop_brs,
	.has_branches = true,
};
