#include "pmu/amd/ibs.h"

#include "cpu/apic.h"
#include "cpu/msr.h"
#include "pmu/errata.h"

const struct ibs_layout ibs_layout[IBS_ENGINES] = {
	[IBS_FETCH] = { "fetch", MSR_IBS_FETCH_CTL, MSR_IBS_FETCH_LIN_ADDR, IBS_FETCH_EN, IBS_FETCH_VAL,
			IBS_FETCH_MAX_CNT },
	[IBS_OP] = { "op", MSR_IBS_OP_CTL, MSR_IBS_OP_RIP, IBS_OP_EN, IBS_OP_VAL,
		     IBS_OP_MAX_CNT | IBS_OP_MAX_CNT_EXT },
};

bool ibs_has_caps(const struct pmu *pmu, u32 capabilities)
{
	u32 caps = pmu->amd.ibs_caps;

	return pmu->ibs && ((caps & IBS_CAP_VALID ? caps : IBS_CAPS_DEFAULT) & capabilities) == capabilities;
}

static bool has_engine(const struct pmu *pmu, enum ibs_engine engine)
{
	return ibs_has_caps(pmu, engine == IBS_OP ? IBS_CAP_OP : IBS_CAP_FETCH);
}

/* Stores the LVT entry of IBS in `amd`. Returns NULL, or the reason why IBS cannot raise an NMI. */
static const char *find_lvt(struct amd_pmu *amd)
{
	u64 ctl;

	if (!rdmsr_safe(MSR_IBS_CTL, &ctl) || !(ctl & IBS_CTL_LVT_OFFSET_VAL))
		return "needs an APIC entry for IBS, and the firmware assigned none";
	if (!(apic_read(APIC_LVR) & APIC_LVR_EXT_SPACE) ||
	    FIELD_GET(IBS_CTL_LVT_OFFSET, ctl) >= FIELD_GET(EFEAT_LVT_COUNT, apic_read(APIC_EFEAT)))
		return "needs an APIC entry for IBS, and the firmware assigned one that does not exist";
	amd->ibs_lvt = APIC_EILVT(FIELD_GET(IBS_CTL_LVT_OFFSET, ctl));
	amd->ibs_lvt_at_entry = apic_read(amd->ibs_lvt);
	amd->ibs_lvt_is_busy = !(amd->ibs_lvt_at_entry & LVT_MASKED) && amd->ibs_lvt_at_entry != LVT_NMI;
	if (amd->ibs_lvt_is_busy)
		return "needs the APIC's entry for IBS, which the firmware uses";
	return NULL;
}

void ibs_probe(struct pmu *pmu)
{
	if (pmu->ibs)
		pmu->amd.ibs_lvt_error = find_lvt(&pmu->amd);
}

const char *ibs_check_present(const struct pmu *pmu)
{
	if (pmu->ibs)
		return NULL;
	if (pmu->cpu_info.architecture != ARCH_AMD)
		return "needs AMD IBS";
	if (pmu->cpu_info.hypervisor)
		return "needs AMD IBS, which this hypervisor does not offer";
	if (pmu->amd.ibs_caps)
		return "needs IBS, which the firmware hides: enable IBS in its setup";
	return "needs AMD IBS";
}

const char *ibs_check_sampling(const struct pmu *pmu, enum ibs_engine engine)
{
	if (!pmu->ibs)
		return ibs_check_present(pmu);
	if (!has_engine(pmu, engine))
		return engine == IBS_OP ? "needs IBS op sampling" : "needs IBS fetch sampling";
	return pmu->amd.ibs_lvt_is_busy ? pmu->amd.ibs_lvt_error : NULL;
}

const char *ibs_check_usable(const struct pmu *pmu, enum ibs_engine engine)
{
	return ibs_check_sampling(pmu, engine) ?: pmu->amd.ibs_lvt_error;
}

u64 ibs_get_min_period(enum ibs_engine engine)
{
	return engine == IBS_OP ? IBS_OP_MIN_PERIOD : IBS_FETCH_MIN_PERIOD;
}

u64 ibs_get_max_period(const struct pmu *pmu, enum ibs_engine engine)
{
	return engine == IBS_OP && ibs_has_caps(pmu, IBS_CAP_OP_CNT_EXT) ? IBS_OP_MAX_PERIOD_EXT
									 : IBS_MAX_PERIOD;
}

static bool has_workaround(const struct ibs *ibs, enum erratum_id id)
{
	return ibs->workarounds & BIT(id);
}

static u64 get_workaround_mask(const struct cpu_info *cpu_info)
{
	static const enum erratum_id sample_errata[] = { AMD_717, AMD_718, AMD_1197, AMD_1238, AMD_1293 };
	u64 workarounds = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sample_errata); i++)
		if (erratum_applies(sample_errata[i], cpu_info))
			workarounds |= BIT(sample_errata[i]);
	return workarounds;
}

void ibs_disable(const struct pmu *pmu, enum ibs_engine engine, u64 control)
{
	const struct ibs_layout *layout = &ibs_layout[engine];

	if (erratum_applies(AMD_420, &pmu->cpu_info))
		wrmsr(layout->ctl, rdmsr(layout->ctl) & ~layout->max_count);
	wrmsr(layout->ctl, control & ~layout->enable);
}

static void reset_engine(const struct pmu *pmu, enum ibs_engine engine)
{
	ibs_disable(pmu, engine, 0);
}

/* Marks `engine` as stopped. The engines share the LVT entry, which is restored when both are stopped. */
static void release_lvt(struct pmu *pmu, enum ibs_engine engine)
{
	pmu->amd.ibs_started &= ~BIT(engine);
	if (!pmu->amd.ibs_started && !pmu->amd.ibs_lvt_error)
		apic_write(pmu->amd.ibs_lvt, pmu->amd.ibs_lvt_at_entry);
}

void ibs_reset(struct pmu *pmu)
{
	for_each_bit(engine, pmu->amd.ibs_started) {
		release_lvt(pmu, engine);
		reset_engine(pmu, engine);
	}
}

/* Passes `raw` to the callback and applies the sample limit. `frame` is NULL if the engine is polled. */
static inline void deliver_sample(struct ibs *ibs, enum ibs_engine engine, const struct ibs_sample *raw,
				  const struct iret_frame *frame)
{
	if (ibs->source.on_sample) {
		const struct sample sample = {
			.type = engine == IBS_OP ? SAMPLE_IBS_OP : SAMPLE_IBS_FETCH,
			.ring = frame ? frame_get_ring(frame) : SAMPLE_RING_UNKNOWN,
			.ip = raw->rip,
			.counters = BIT(engine),
			.raw = raw,
		};

		ibs->source.on_sample(&ibs->source, &sample);
	}
	if (++ibs->samples >= ibs->sample_limit && ibs->sample_limit)
		ibs->running = false;
}
/*
 * The APM leaves the randomization of the op interval to software, although Zen cores also do it in op mode.
 */
static u64 get_restart_count_bits(struct ibs *ibs, u64 sampled_control)
{
	ibs->random_state = ibs->random_state * UINT64_C(6364136223846793005) + 1;
	return (sampled_control & ibs->preserved_bits) ^ (ibs->random_state >> 26 & ibs->random_bits);
}

static unsigned handle_op_nmi(struct nmi_source *source, const struct iret_frame *frame)
{
	struct ibs *ibs = (struct ibs *)source;
	struct ibs_sample sample;

	sample.ctl = rdmsr(MSR_IBS_OP_CTL);
	if (!(sample.ctl & IBS_OP_VAL))
		return 0;

	sample.data = rdmsr(MSR_IBS_OP_DATA);
	sample.data3 = rdmsr(MSR_IBS_OP_DATA3);
	sample.rip = sample.data & ibs->rip_invalid ? 0 : rdmsr(MSR_IBS_OP_RIP);
	sample.target = sample.data & ibs->has_target ? rdmsr(MSR_IBS_BR_TARGET) : 0;
	sample.linear = sample.data3 & IBS_DC_LIN_ADDR_VALID ? rdmsr(MSR_IBS_DC_LIN_ADDR) : 0;
	sample.physical = sample.data3 & IBS_DC_PHY_ADDR_VALID ? rdmsr(MSR_IBS_DC_PHYS_ADDR) : 0;
	sample.data2 = sample.data3 & IBS_DC_MISS ? rdmsr(MSR_IBS_OP_DATA2) : 0;

	if (has_workaround(ibs, AMD_1293) && (sample.data3 & (IBS_SW_PF | IBS_DC_MISS_NO_MAB_ALLOC))) {
		sample.data2 = 0;
		sample.data3 &= ~(IBS_L2_MISS | IBS_OP_DC_MISS_OPEN_MEM_REQS);
	}
	if (has_workaround(ibs, AMD_717) && !(sample.data3 & IBS_DC_MISS))
		sample.data3 &= ~IBS_DC_MISS_NO_MAB_ALLOC;
	if (has_workaround(ibs, AMD_718))
		wrmsr(MSR_IBS_OP_DATA3, 0);

	deliver_sample(ibs, IBS_OP, &sample, frame);
	if (ibs->running)
		wrmsr(MSR_IBS_OP_CTL, ibs->control | get_restart_count_bits(ibs, sample.ctl));
	else
		reset_engine(ibs->pmu, IBS_OP);
	return 1;
}

static unsigned handle_fetch_nmi(struct nmi_source *source, const struct iret_frame *frame)
{
	struct ibs *ibs = (struct ibs *)source;
	struct ibs_sample sample = { .ctl = rdmsr(MSR_IBS_FETCH_CTL) };

	if (!(sample.ctl & IBS_FETCH_VAL))
		return 0;

	sample.rip = rdmsr(MSR_IBS_FETCH_LIN_ADDR);
	if (sample.ctl & IBS_FETCH_PHY_ADDR_VALID)
		sample.physical = rdmsr(MSR_IBS_FETCH_PHYS_ADDR);
	if (has_workaround(ibs, AMD_1238))
		sample.ctl &= ~IBS_FETCH_IC_MISS;
	if (has_workaround(ibs, AMD_1197) && !sample.rip)
		ibs->dropped++;
	else
		deliver_sample(ibs, IBS_FETCH, &sample, frame);

	if (!ibs->running) {
		reset_engine(ibs->pmu, IBS_FETCH);
		return 1;
	}
	/* Families 16h to 18h reload the count only when IbsFetchEn rises. Elsewhere this is harmless. */
	wrmsr(MSR_IBS_FETCH_CTL, ibs->control & ~IBS_FETCH_EN);
	wrmsr(MSR_IBS_FETCH_CTL, ibs->control);
	return 1;
}

static void disable_ibs(struct nmi_source *source)
{
	struct ibs *ibs = (struct ibs *)source;

	ibs->running = false;
	reset_engine(ibs->pmu, ibs->engine);
}

void ibs_set_next_period(struct ibs *ibs, u64 period)
{
	ibs->control = ibs_layout[ibs->engine].enable | ibs->flags |
		       (period & IBS_MAX_PERIOD) / IBS_PERIOD_STEP | (period & IBS_OP_MAX_CNT_EXT);
}

static void start_ibs(struct sample_source *source, struct pmu *pmu, const struct counter_config *config)
{
	struct ibs *ibs = container_of(source, struct ibs, source);
	const struct ibs_layout *layout = &ibs_layout[ibs->engine];
	bool is_op = ibs->engine == IBS_OP;

	(void)config;
	source->window = NULL;
	ibs->nmi_source.handle = is_op ? handle_op_nmi : handle_fetch_nmi;
	ibs->nmi_source.disable = disable_ibs;
	ibs->pmu = pmu;
	ibs->samples = ibs->dropped = 0;
	ibs->workarounds = ibs->omits_workarounds ? 0 : get_workaround_mask(&pmu->cpu_info);
	ibs->rip_invalid = ibs_has_caps(pmu, IBS_CAP_RIP_INVALID) ? IBS_OP_RIP_INVALID : 0;
	ibs->has_target =
		ibs_has_caps(pmu, IBS_CAP_BRN_TRGT) && !has_workaround(ibs, AMD_717) ? IBS_OP_BRN_RET : 0;
	ibs->polled |= pmu->amd.ibs_lvt_error != NULL;
	ibs_set_next_period(ibs, ibs->period);

	/* A randomized initial count keeps the samples from synchronizing with a loop. */
	ibs->preserved_bits = (ibs->flags & IBS_OP_CNT_CTL) && ibs_has_caps(pmu, IBS_CAP_RDWR_OP_CNT)
				      ? IBS_OP_CUR_CNT_RAND
				      : 0;
	ibs->random_bits =
		ibs_has_caps(pmu, IBS_CAP_RDWR_OP_CNT) ? FIELD_PREP(IBS_OP_CUR_CNT, BITS(5, 0)) : 0;

	ibs->running = true;
	pmu->amd.ibs_started |= BIT(ibs->engine);
	wrmsr(layout->ctl, 0);
	if (is_op && has_workaround(ibs, AMD_718))
		wrmsr(MSR_IBS_OP_DATA3, 0);
	if (!ibs->polled)
		nmi_attach(&ibs->nmi_source);
	if (!pmu->amd.ibs_lvt_error)
		apic_write(pmu->amd.ibs_lvt, ibs->polled ? LVT_NMI | LVT_MASKED : LVT_NMI);
	wrmsr(layout->ctl,
	      ibs->control | (is_op ? FIELD_PREP(IBS_OP_CUR_CNT, ibs->initial_count)
				    : FIELD_PREP(IBS_FETCH_CNT, ibs->initial_count / IBS_PERIOD_STEP)));
}

/* An engine that is not polled delivers each sample by its NMI, so no sample is ever left to drain. */
static bool drain_ibs(struct sample_source *source)
{
	struct ibs *ibs = container_of(source, struct ibs, source);

	return ibs->polled && ibs->nmi_source.handle(&ibs->nmi_source, NULL);
}

static void throttle_ibs(struct sample_source *source)
{
	container_of(source, struct ibs, source)->running = false;
}

/*
 * The enable and valid bits share a register, so the write that stops the engine can erase a sample whose NMI
 * is pending. An op that is already tagged can also set the valid bit after the write. Neither can happen if
 * the handler has already stopped the engine.
 */
void ibs_stop_sampling(struct ibs *ibs)
{
	if (ibs->running && !ibs->polled)
		nmi_expect_late(1);
	disable_ibs(&ibs->nmi_source);
}

static void stop_ibs(struct sample_source *source)
{
	struct ibs *ibs = container_of(source, struct ibs, source);

	ibs_stop_sampling(ibs);
	if (!ibs->polled) {
		nmi_drain();
		nmi_detach(&ibs->nmi_source);
	}
	release_lvt(ibs->pmu, ibs->engine);
	wrmsr(ibs_layout[ibs->engine].ctl, 0);
}

static const char *check_ibs(const struct sample_source *source, const struct pmu *pmu)
{
	return ibs_check_usable(pmu, container_of(source, const struct ibs, source)->engine);
}

static struct sample_source *create_ibs(void *storage, const struct sample_params *params,
					struct counter_config *config)
{
	struct ibs *ibs = storage;

	_Static_assert(sizeof(*ibs) <= SAMPLE_SOURCE_MAX_SIZE, "struct ibs must fit in the storage");
	(void)config;
	*ibs = (struct ibs){ .engine = params->type == SAMPLE_IBS_OP ? IBS_OP : IBS_FETCH,
			     .period = params->period,
			     .flags = params->select };
	return &ibs->source;
}

const struct sample_source_ops ibs_ops = {
	.create = create_ibs,
	.check = check_ibs,
	.start = start_ibs,
	.drain = drain_ibs,
	.throttle = throttle_ibs,
	.stop = stop_ibs,
};

static u64 decode_page_size(enum ibs_page_size size)
{
	static const u64 bytes[4] = { [IBS_PAGE_4K] = 4 * KIB, [IBS_PAGE_2M] = 2 * MIB, [IBS_PAGE_1G] = GIB };

	return bytes[size];
}

u64 ibs_get_fetch_page_size(const struct pmu *pmu, const struct ibs_sample *sample)
{
	static const u64 bytes_1347[] = { [IBS_1347_PAGE_4K] = 4 * KIB,
					  [IBS_1347_PAGE_16K] = 16 * KIB,
					  [IBS_1347_PAGE_2M] = 2 * MIB,
					  [IBS_1347_PAGE_1G] = GIB };
	u64 size = FIELD_GET(IBS_FETCH_L1_TLB_PG_SZ, sample->ctl);

	if (!(sample->ctl & IBS_FETCH_PHY_ADDR_VALID))
		return 0;
	if (!erratum_applies(AMD_1347, &pmu->cpu_info))
		return decode_page_size(size == IBS_FETCH_PAGE_COALESCED ? IBS_PAGE_4K : size);

	/* An unlisted model of this generation may use either encoding. They agree only on 4 KiB pages. */
	return erratum_is_listed(AMD_1347, &pmu->cpu_info) || size == IBS_PAGE_4K ? bytes_1347[size] : 0;
}

u64 ibs_get_data_page_size(const struct pmu *pmu, const struct ibs_sample *sample)
{
	u64 data3 = sample->data3;

	if (ibs_has_caps(pmu, IBS_CAP_DTLB_PAGE_SIZE))
		return data3 & IBS_DC_PHY_ADDR_VALID ? decode_page_size(FIELD_GET(IBS_DC_PAGE_SIZE, data3))
						     : 0;
	if (!(data3 & IBS_DC_LIN_ADDR_VALID) || (data3 & IBS_DC_L1_TLB_MISS))
		return 0;
	if (data3 & IBS_DC_L1_TLB_HIT_1G)
		return decode_page_size(IBS_PAGE_1G);
	return decode_page_size(data3 & IBS_DC_L1_TLB_HIT_2M ? IBS_PAGE_2M : IBS_PAGE_4K);
}

u64 ibs_get_data_width(const struct ibs_sample *sample)
{
	return BIT(FIELD_GET(IBS_OP_MEM_WIDTH, sample->data3)) / 2;
}

enum ibs_data_src ibs_get_data_source(const struct pmu *pmu, const struct ibs_sample *sample)
{
	u64 high = ibs_has_caps(pmu, IBS_CAP_ZEN4) ? FIELD_GET(IBS_DATA_SRC_HI, sample->data2) : 0;

	return high << count_bits(IBS_DATA_SRC_LO) | FIELD_GET(IBS_DATA_SRC_LO, sample->data2);
}
