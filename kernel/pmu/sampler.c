#include "pmu/sampler.h"

#include "cpu/apic.h"

/* The minimum distance in events from a reload to the next overflow. Linux uses it for BDM11. */
#define RELOAD_GAP 128

static void unmask_lvt_if_due(const struct sampler *sampler, enum lvt_unmask point)
{
	if (sampler->lvt_unmask == point)
		apic_write(APIC_LVTPC, LVT_NMI);
}

/* Sets `counter` to overflow at the first multiple of its period that is over RELOAD_GAP events away. */
static inline void reload_counter(struct sampler *sampler, const struct pmu *pmu, size_t counter, u64 skid)
{
	u64 period = sampler->period[counter], distance = period;

	if (skid + RELOAD_GAP >= period)
		distance += (skid + RELOAD_GAP) / period * period;
	sampler->next_overflow_count[counter] += distance;
	counter_write(pmu, counter, skid - distance);
}

/* Reloads `counter` and delivers a sample if it has overflowed. Returns whether it has. */
static inline __attribute__((always_inline)) bool
handle_counter(struct sampler *sampler, const struct pmu *pmu, size_t counter, const struct iret_frame *frame)
{
	u64 skid = counter_read(pmu, counter);

	if (!counter_has_wrapped(pmu, counter, skid))
		return false;
	if (sampler->one_shot)
		sampler->armed &= ~BIT(counter);
	else
		reload_counter(sampler, pmu, counter, skid);
	sampler->overflows[counter]++;
	sampler->handled_count++;
	if (sampler->source.on_sample) {
		sampler->raw_sample.skid = skid;
		sampler->sample.ip = frame->rip;
		sampler->sample.ring = frame_get_ring(frame);
		sampler->sample.counters = BIT(counter);
		sampler->source.on_sample(&sampler->source, &sampler->sample);
	}
	return true;
}

static unsigned handle_nmi_without_status(struct nmi_source *source, const struct iret_frame *frame)
{
	struct sampler *sampler = (struct sampler *)source;
	unsigned cause_count = sampler->on_nmi ? sampler->on_nmi(sampler, 0, frame) : 0;

	for_each_counter(counter, sampler->armed)
		cause_count += handle_counter(sampler, sampler->pmu, counter, frame);
	if (sampler->lvt_unmask != UNMASK_NEVER)
		apic_write(APIC_LVTPC, LVT_NMI);
	return cause_count;
}

static unsigned handle_nmi_with_status(struct nmi_source *source, const struct iret_frame *frame)
{
	struct sampler *sampler = (struct sampler *)source;
	const struct pmu *pmu = sampler->pmu;
	u64 ctrl = rdmsr(pmu->global_ctrl);

	wrmsr(pmu->global_ctrl, sampler->paused_ctrl);

	u64 status = rdmsr(pmu->global_status) & ~sampler->reserved_counters;
	unsigned cause_count = sampler->on_nmi ? sampler->on_nmi(sampler, status, frame) : 0;

	for_each_counter(counter, sampler->detects_by_sign_bit ? sampler->armed : sampler->armed & status) {
		if (handle_counter(sampler, pmu, counter, frame))
			cause_count++;
		else if (!sampler->detects_by_sign_bit)
			sampler->unwrapped_counters |= BIT(counter) & ~get_sticky_counters(pmu);
	}

	/* A sticky status bit that was set again after it was cleared can have raised this NMI. */
	if (!cause_count && status & get_sticky_counters(pmu))
		cause_count = 1;

	/* Unexpected bits are recorded and cleared. Linux leaves them set and finds them in every NMI. */
	if (status & ~sampler->known_status) {
		sampler->unexpected_status |= status & ~sampler->known_status;
		sampler->unexpected_status_nmis++;
	}
	if (status)
		wrmsr(pmu->status_clear, status);

	unmask_lvt_if_due(sampler, UNMASK_BEFORE_RESUME);
	wrmsr(pmu->global_ctrl, ctrl);
	unmask_lvt_if_due(sampler, UNMASK_LAST);
	return cause_count;
}

static void disable_sampler(struct nmi_source *source)
{
	struct sampler *sampler = (struct sampler *)source;

	sampler->armed = 0;
	sampler->lvt_unmask = UNMASK_NEVER;
	barrier();
	apic_write(APIC_LVTPC, LVT_NMI | LVT_MASKED);
	window_release(sampler->pmu, &sampler->config);
}

/*
 * Returns the point at which the handler unmasks LVTPC. A counter that overflows between the global enable
 * and a late unmask loses its interrupt, so the unmask comes first if a ring-0 counter can overflow there. It
 * still follows the clearing of the status, which is Linux's reason for unmasking late.
 */
static enum lvt_unmask choose_unmask_point(const struct sampler *sampler)
{
	bool wraps_again = !sampler->one_shot || count_bits(sampler->armed) > 1;

	if (sampler->pmu->lvt_unmask != UNMASK_LAST || !wraps_again)
		return sampler->pmu->lvt_unmask;
	for_each_counter(counter, sampler->armed)
		if (sampler->config.select[counter] & EVTSEL_OS)
			return UNMASK_BEFORE_RESUME;
	return UNMASK_LAST;
}

static void start_sampler(struct sample_source *source, struct pmu *pmu, const struct counter_config *config)
{
	struct sampler *sampler = container_of(source, struct sampler, source);
	u64 armed = 0;

	sampler->pmu = pmu;
	sampler->config = *config;
	for_each_counter(counter, config->counters) {
		sampler->next_overflow_count[counter] = sampler->period[counter];
		sampler->overflows[counter] = 0;
		counter_write(pmu, counter, -sampler->period[counter]);
		if (sampler->period[counter]) {
			sampler->config.select[counter] |= EVTSEL_INT;
			armed |= BIT(counter);
		}
	}
	sampler->armed = armed;
	sampler->handled_count = sampler->unhandled_counters = sampler->unwrapped_counters = 0;
	sampler->unexpected_status = sampler->unexpected_status_nmis = 0;
	sampler->paused_ctrl = make_global_ctrl(pmu, 0);
	sampler->reserved_counters = pmu_get_reserved_counters(pmu);
	sampler->known_status = config->counters | pmu->status_flags | sampler->hook_status_mask;
	sampler->lvt_unmask = choose_unmask_point(sampler);
	sampler->nmi_source.handle = pmu->global_status ? handle_nmi_with_status : handle_nmi_without_status;
	sampler->nmi_source.disable = disable_sampler;
	sampler->sample = (struct sample){ .type = SAMPLE_OVERFLOW, .raw = &sampler->raw_sample };
	source->window = &sampler->window;

	window_prepare(&sampler->window, pmu, &sampler->config);
	nmi_attach(&sampler->nmi_source);
	apic_write(APIC_LVTPC, LVT_NMI);
}

/*
 * Returns the mask of the overflowed counters whose NMI is due. A counter at exactly 0 is excluded, because
 * it may delay its interrupt until the next event.
 */
static u64 get_pending_counters(const struct sampler *sampler)
{
	u64 pending = 0;

	for_each_counter(counter, sampler->armed) {
		u64 value = counter_read(sampler->pmu, counter);

		if (value && counter_has_wrapped(sampler->pmu, counter, value))
			pending |= BIT(counter);
	}
	return pending;
}

static bool drain_sampler(struct sample_source *source)
{
	struct sampler *sampler = container_of(source, struct sampler, source);
	u64 initial_count = sampler->handled_count, handled_count = initial_count;

	for (unsigned remaining = count_bits(sampler->armed); remaining && get_pending_counters(sampler);
	     remaining--) {
		if (!nmi_wait_for_change(&sampler->handled_count, handled_count))
			break;
		handled_count = sampler->handled_count;
	}
	return sampler->handled_count != initial_count;
}

static void throttle_sampler(struct sample_source *source)
{
	container_of(source, struct sampler, source)->one_shot = true;
}

static void stop_sampler(struct sample_source *source)
{
	struct sampler *sampler = container_of(source, struct sampler, source);
	struct pmu *pmu = sampler->pmu;

	drain_sampler(source);
	sampler->unhandled_counters = get_pending_counters(sampler);
	nmi_drain();

	u64 armed = sampler->armed;

	disable_sampler(&sampler->nmi_source);
	nmi_detach(&sampler->nmi_source);
	if (!sampler->one_shot)
		for_each_counter(counter, armed)
			sampler->overflows[counter] =
				sampler_get_event_count(sampler, counter) / sampler->period[counter];
	if (pmu->global_status)
		pmu_clear_status_bits(pmu, rdmsr(pmu->global_status) & sampler->config.counters);
	pmu->unexpected_status |= sampler->unexpected_status;
}

static const char *check_sampler(const struct sample_source *source, const struct pmu *pmu)
{
	(void)source;
	return pmu->usable ? NULL : "needs a counter that firmware does not use";
}

static struct sample_source *create_sampler(void *storage, const struct sample_params *params,
					    struct counter_config *config)
{
	struct sampler *sampler = storage;

	_Static_assert(sizeof(*sampler) <= SAMPLE_SOURCE_MAX_SIZE, "struct sampler must fit in the storage");
	*sampler = (struct sampler){ 0 };
	sampler->period[params->counter] = params->period;
	config_add_raw(config, params->counter, params->select);
	return &sampler->source;
}

const struct sample_source_ops overflow_ops = {
	.create = create_sampler,
	.check = check_sampler,
	.start = start_sampler,
	.drain = drain_sampler,
	.throttle = throttle_sampler,
	.stop = stop_sampler,
};

u64 sampler_get_event_count(const struct sampler *sampler, unsigned counter)
{
	const struct pmu *pmu = sampler->pmu;
	u64 value = counter_read(pmu, counter);

	if (sampler->period[counter] && !counter_has_wrapped(pmu, counter, value))
		value |= ~pmu->counter[counter].mask;
	return sampler->next_overflow_count[counter] + value;
}
