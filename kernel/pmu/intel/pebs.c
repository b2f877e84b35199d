#include "pmu/intel/pebs.h"

#include "cpu/apic.h"
#include "cpu/memory.h"
#include "pmu/intel/regs.h"

/* Precise distribution requires a period above 256, and erratum BDM55 a multiple of 64. */
#define MIN_SAFE_PERIOD 320

/* The interrupt threshold, in records, of a source from sample_source_create(). */
#define DEFAULT_THRESHOLD 16

const char *require_pebs(const struct pmu *pmu)
{
	if (pmu->cpu_info.architecture != ARCH_INTEL || pmu->absent_reason)
		return "needs Intel PEBS";
	if (!pmu->pebs)
		return pmu->intel.pebs_skip_reason;
	return get_precise_counters(pmu, EV_BRANCHES) ? NULL
						      : "needs a PEBS counter that firmware does not use";
}

void config_add_precise(struct counter_config *config, const struct pmu *pmu, unsigned counter,
			enum event_id event, u64 flags)
{
	config_add_event(config, pmu, counter, event, flags);
	config->select[counter] = pmu->intel.precise[event].select | flags;
}

u64 pebs_round_period(u64 period)
{
	return max_u64(align_up(period, PEBS_SAFE_PERIOD_STEP), MIN_SAFE_PERIOD);
}

static void deliver_record(struct pebs *pebs, struct pebs_sample *sample)
{
	sample->owners =
		pebs_get_owners(pebs->sampler.pmu->intel.pebs_format, sample->status, pebs->counters);
	pebs->records++;
	for_each_counter(counter, sample->owners)
		pebs->attributed[counter]++;
	if (pebs->source.on_sample)
		pebs->source.on_sample(&pebs->source, &(struct sample){ .type = SAMPLE_PEBS,
									.ring = SAMPLE_RING_UNKNOWN,
									.ip = sample->ip,
									.counters = sample->owners,
									.raw = sample });
}

/* Delivers the records in the buffer and resets its index. Returns the number of records. */
static u64 read_buffer(struct pebs *pebs)
{
	volatile struct ds_area *area = &pebs->store->area;
	const u8 *buffer = pebs->store->buffer;
	u64 used_size = area->pebs_index - (u64)buffer, offset = 0, initial_count = pebs->records;

	barrier();
	while (offset < used_size && used_size <= PEBS_BUFFER_SIZE) {
		struct pebs_sample sample;
		size_t size = pebs_parse_record(pebs->sampler.pmu->intel.pebs_format, buffer + offset,
						used_size - offset, &sample);

		if (!size)
			break;
		deliver_record(pebs, &sample);
		offset += size;
	}
	pebs->malformed += offset != used_size;
	area->pebs_index = (u64)buffer;
	return pebs->records - initial_count;
}

/* A PMI masks LVTPC, which distinguishes it from a foreign NMI. Erratum BJ101 raises such PMIs. */
static bool is_full_buffer_pmi(const struct pebs *pebs)
{
	const volatile struct ds_area *area = &pebs->store->area;
	u64 size = pebs_get_record_size(pebs->sampler.pmu->intel.pebs_format, pebs->groups);

	return area->pebs_index + size >= area->pebs_maximum && apic_read(APIC_LVTPC) & LVT_MASKED;
}

/* The buffer can exceed the threshold, because records arrive until the handler stops the counters. */
static unsigned handle_threshold(struct sampler *sampler, u64 status, const struct iret_frame *frame)
{
	struct pebs *pebs = container_of(sampler, struct pebs, sampler);
	u64 records;

	(void)frame;
	if (pebs->claims_full_buffer_pmis && !status && is_full_buffer_pmi(pebs)) {
		pebs->full_buffer_pmis++;
		return 1;
	}
	if (!(status & GLOBAL_STATUS_OVF_BUFFER))
		return 0;
	if (!pebs->threshold) {
		pebs->reported_full_buffer = true; /* Goldmont also sets the bit when the buffer is full. */
		return 1;
	}

	records = read_buffer(pebs);
	pebs->max_records_per_nmi = max_u64(pebs->max_records_per_nmi, records);
	pebs->min_records_per_nmi = pebs->interrupts ? min_u64(pebs->min_records_per_nmi, records) : records;
	pebs->interrupts++;

	/* Each record from the threshold on can raise a PMI, which may arrive after the status is cleared. */
	return 1 + records - min_u64(records, pebs->threshold);
}

static void init_ds_area(const struct pebs *pebs, const struct pmu *pmu)
{
	struct ds_area *area = &pebs->store->area;
	u64 base = (u64)pebs->store->buffer;
	u64 size = pebs_get_record_size(pmu->intel.pebs_format,
					pebs->counters & ~pebs->basic_counters ? pebs->groups : 0);
	u64 max_capacity = PEBS_BUFFER_SIZE / size - 1;
	u64 capacity = pebs->capacity ? min_u64(pebs->capacity, max_capacity) : max_capacity;

	/* Half of the buffer is reserved for records that are written before the NMI arrives. */
	u64 threshold = pebs->threshold ? min_u64(pebs->threshold, div_round_up(capacity, 2)) : capacity + 1;

	*area = (struct ds_area){
		.pebs_base = base,
		.pebs_index = base,
		.pebs_maximum = base + capacity * size,
		.pebs_threshold = base + threshold * size,
	};
	for_each_counter(counter, pebs->one_shot ? 0 : pebs->counters)
		area->pebs_reset[pebs_get_reset_index(pmu->intel.pebs_format, counter)] =
			-pebs->period[counter] & pmu->counter[counter].mask;
}

/* Returns the value for PEBS_ENABLE. Before Ice Lake, load latency has separate enable bits. */
static u64 get_enable_bits(const struct pebs *pebs, const struct pmu *pmu)
{
	bool has_latency_bits = pebs->latency_threshold && pmu->version < 5;

	return pebs->counters | (has_latency_bits ? FIELD_PREP(PEBS_ENABLE_LOAD_LATENCY, pebs->counters) : 0);
}

static void start_pebs(struct sample_source *source, struct pmu *pmu, const struct counter_config *config)
{
	struct pebs *pebs = container_of(source, struct pebs, source);
	struct counter_config adaptive_config = *config;

	if (!pmu->intel.store)
		pmu->intel.store = memory_alloc(sizeof(struct debug_store), PAGE_SIZE);
	pebs->store = pmu->intel.store;
	if (!pmu->intel.pebs_adaptive)
		pebs->groups = 0;

	pebs->counters = 0;
	for_each_counter(counter, config->counters)
		if (pebs->period[counter])
			pebs->counters |= BIT(counter);
	for_each_counter(counter, pebs->groups ? pebs->counters & ~pebs->basic_counters : 0)
		adaptive_config.select[counter] |= EVTSEL_ADAPTIVE;

	init_ds_area(pebs, pmu);
	wrmsr(MSR_DS_AREA, (u64)&pebs->store->area);
	if (pmu->intel.pebs_adaptive)
		wrmsr(MSR_PEBS_DATA_CFG, pebs->groups);
	if (pebs->latency_threshold)
		wrmsr(MSR_PEBS_LD_LAT, pebs->latency_threshold);

	pebs->sampler.hook_status_mask = GLOBAL_STATUS_OVF_BUFFER;
	pebs->sampler.on_nmi = handle_threshold;
	pebs->sampler.source.ops = &overflow_ops;
	sample_source_start(&pebs->sampler.source, pmu, &adaptive_config);
	source->window = pebs->sampler.source.window;

	/* Before format 3, records are attributed by status bits, so the handler must not clear them. */
	pebs->sampler.reserved_counters |= pebs->counters;
	for_each_counter(counter, pebs->counters)
		counter_write(pmu, counter, -pebs->period[counter]);
	wrmsr(MSR_PEBS_ENABLE, get_enable_bits(pebs, pmu));
}

static bool drain_pebs(struct sample_source *source)
{
	struct pebs *pebs = container_of(source, struct pebs, source);
	u64 interrupt_count = pebs->interrupts;

	return pebs->threshold && (rdmsr(MSR_PERF_GLOBAL_STATUS) & GLOBAL_STATUS_OVF_BUFFER) &&
	       nmi_wait_for_change(&pebs->interrupts, interrupt_count);
}

/* The hardware reloads PEBS counters itself, so they have to be disabled. */
static void throttle_pebs(struct sample_source *source)
{
	struct sampler *sampler = &container_of(source, struct pebs, source)->sampler;

	window_release(sampler->pmu, &sampler->config);
}

static void stop_pebs(struct sample_source *source)
{
	struct pebs *pebs = container_of(source, struct pebs, source);

	drain_pebs(source);
	wrmsr(MSR_PEBS_ENABLE, 0);
	sample_source_stop(&pebs->sampler.source);
	read_buffer(pebs);
	wrmsr(MSR_PERF_GLOBAL_STATUS_RESET, pebs->counters | GLOBAL_STATUS_OVF_BUFFER);
}

static const char *check_pebs(const struct sample_source *source, const struct pmu *pmu)
{
	(void)source;
	return pmu->pebs && pmu->intel.pebs_counters & pmu->usable ? NULL : require_pebs(pmu);
}

static struct sample_source *create_pebs(void *storage, const struct sample_params *params,
					 struct counter_config *config)
{
	struct pebs *pebs = storage;

	_Static_assert(sizeof(*pebs) <= SAMPLE_SOURCE_MAX_SIZE, "struct pebs must fit in the storage");
	*pebs = (struct pebs){ .threshold = DEFAULT_THRESHOLD };
	pebs->period[params->counter] = params->period;
	config_add_raw(config, params->counter, params->select);
	return &pebs->source;
}

const struct sample_source_ops pebs_ops = {
	.create = create_pebs,
	.check = check_pebs,
	.start = start_pebs,
	.drain = drain_pebs,
	.throttle = throttle_pebs,
	.stop = stop_pebs,
};
