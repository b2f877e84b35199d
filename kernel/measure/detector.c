/* These functions of the disturbance detector access the hardware. */
#include "measure/disturbance.h"
#include "nmi/nmi.h"

enum event_id get_smi_detection_event(const struct pmu *pmu)
{
	return pmu->event[EV_SMIS].counters ? EV_SMIS : EV_INSTRUCTIONS;
}

/* Adds the highest spare counter that supports `event` to `config`, if there is one. */
static void add_smi_counter(struct disturbance_detector *detector, const struct pmu *pmu,
			    struct counter_config *config, enum event_id event)
{
	u64 spare_counters = get_event_counters(pmu, event) & ~config->counters;

	if (!spare_counters)
		return;

	unsigned counter = find_last_bit(spare_counters);

	config_add_smi_counter(config, pmu, counter, event);
	detector->smi_detection = event == EV_SMIS ? SMIS_COUNTED : SMIS_INFERRED;
	detector->smi_msr = pmu->counter[counter].count;
	detector->smi_counter_mask = pmu->counter[counter].mask;
}

void detector_init(struct disturbance_detector *detector, const struct pmu *pmu,
		   struct counter_config *config, u64 own_nmi_limit)
{
	*detector = (struct disturbance_detector){
		.smi_detection = pmu->smi_count ? SMIS_COUNTED : SMIS_UNDETECTED,
		.smi_msr = pmu->smi_count,
		.smi_counter_mask = UINT64_MAX,
		.own_nmi_limit = own_nmi_limit,
	};
	if (!detector->smi_msr)
		add_smi_counter(detector, pmu, config, EV_SMIS);
	detector_start(detector);
}

void detector_init_with_inference(struct disturbance_detector *detector, const struct pmu *pmu,
				  struct counter_config *config, u64 own_nmi_limit)
{
	detector_init(detector, pmu, config, own_nmi_limit);
	if (detector->smi_msr || pmu->cpu_info.hypervisor)
		return;
	add_smi_counter(detector, pmu, config, EV_INSTRUCTIONS);
	detector_start(detector);
}

static struct disturbance_counts read_disturbance_counts(const struct disturbance_detector *detector)
{
	return (struct disturbance_counts){
		.smi_counter = detector->smi_msr ? rdmsr(detector->smi_msr) : 0,
		.nmis = nmi_get_count(),
		.unknown_nmis = nmi_get_stats()->unknown,
	};
}

void detector_start(struct disturbance_detector *detector)
{
	detector->is_running = true;
	detector->start = read_disturbance_counts(detector);
}

void detector_stop(struct disturbance_detector *detector)
{
	if (detector->is_running)
		detector->end = read_disturbance_counts(detector);
	detector->is_running = false;
}
