#include "model/intel/pebs_record.h"

#include <string.h>

#include "model/guest.h"
#include "model/intel/pebs_errata.h"

FAULT(eventing_ip_late, "pebs-eventing-ip-late", "icelake",
      "one record in 16 has the next instruction as its eventing IP");
FAULT(eventing_ip_truncated, "pebs-eventing-ip-cut", "lunarlake",
      "a record's eventing IP has only its offset in the page");
FAULT(rip_falls_through, "pebs-rip-falls-through", "skylake",
      "after a taken branch a record's RIP is the next address, not the target");
FAULT(register_narrow, "pebs-register-bit-stuck", "icelake", "bit 47 of R14 is always 0 in a record");
FAULT(carry_lost, "pebs-carry-lost", "skylake", "the carry flag is always 0 in a record");
FAULT(address_of_line, "pebs-data-address-of-line", "skylake",
      "a record's data address is that of the cache line, not of the access");
FAULT(latency_truncated, "pebs-latency-cut", "icelake",
      "a record has only the low five bits of a load's latency");
FAULT(tsc_stale, "pebs-tsc-low-half", "skylake", "a record's time stamp has only its low 24 bits");
FAULT(size_without_xmms, "pebs-size-omits-xmms", "icelake",
      "the size in an adaptive record's header omits the XMM group");
FAULT(xmm_high_lost, "pebs-xmm-high-half-lost", "sapphirerapids", "the upper half of XMM9 is 0 in a record");
FAULT(lbrs_skip_newest, "pebs-lbrs-stale", "sapphirerapids",
      "the branch group of a record starts at the second newest entry");

#define CACHE_LINE	   64
#define L1_LATENCY	   5
#define STORE_STATUS_L1HIT BIT(0)

/* Maps the cache level that served a load to its PEBS data source encoding. */
static const u8 load_sources[] = {
	[LEVEL_L1] = 0x1,
	[LEVEL_L2] = 0x3,
	[LEVEL_L3] = 0x4,
	[LEVEL_MEMORY] = 0xc,
};

enum pebs_format pebs_get_format(struct cpu *cpu)
{
	return FIELD_GET(PERF_CAP_PEBS_FORMAT, intel_get_pmu_info(cpu)->core->capabilities);
}

static void append_bytes(struct pebs_bytes *record, const void *data, size_t size)
{
	memcpy(record->data + record->size, data, size);
	record->size += size;
}

static u64 get_saved_register(struct cpu *cpu, const struct retired *retired, enum reg reg)
{
	if (reg == RIP && is_injected(cpu, &rip_falls_through))
		return retired->rip + retired->length;
	if (reg == RFLAGS && is_injected(cpu, &carry_lost))
		return guest_get_register(cpu, reg) & ~RFLAGS_CF;
	if (reg == R14 && is_injected(cpu, &register_narrow))
		return guest_get_register(cpu, reg) & ~BIT(47);
	return guest_get_register(cpu, reg);
}

static void append_registers(struct cpu *cpu, const struct retired *retired, struct pebs_bytes *record)
{
	static const enum reg legacy_order[] = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP };
	bool adaptive = pebs_get_format(cpu) >= PEBS_FORMAT_ADAPTIVE;
	u64 values[sizeof(struct pebs_gprs) / sizeof(u64)], *next = values;

	*next++ = get_saved_register(cpu, retired, RFLAGS);
	*next++ = get_saved_register(cpu, retired, RIP);
	for (enum reg position = RAX; position <= R15; position++) {
		enum reg reg = position;

		if (position < R8 && !adaptive)
			reg = legacy_order[position];
		*next++ = get_saved_register(cpu, retired, reg);
	}
	append_bytes(record, values, sizeof(values));
}

static u64 get_eventing_ip(struct cpu *cpu, const struct retired *retired)
{
	if (is_injected(cpu, &eventing_ip_truncated))
		return retired->rip & BITS(11, 0);
	return should_inject_fault(cpu, &eventing_ip_late, 16) ? retired->next_rip
							       : errata_get_eventing_ip(cpu, retired);
}

static u64 get_timestamp(struct cpu *cpu)
{
	return get_tsc(cpu) & (is_injected(cpu, &tsc_stale) ? BITS(23, 0) : UINT64_MAX);
}

static struct pebs_memory build_memory_group(struct cpu *cpu, const struct pebs_sample *sample)
{
	const struct access *access = &sample->retired->data;
	struct pebs_memory group = { 0 };

	if (!sample->is_memory_event || !access->size || pebs_get_format(cpu) < PEBS_FORMAT_EVENTING_IP)
		return group;
	group.data_address =
		access->address & (is_injected(cpu, &address_of_line) ? -(u64)CACHE_LINE : UINT64_MAX);
	if (access->store) {
		group.data_source = access->cache == LEVEL_L1 ? STORE_STATUS_L1HIT : 0;
		return group;
	}
	group.data_source = load_sources[access->cache];
	group.latency = max_u64(L1_LATENCY + access->latency, sample->min_latency) &
			(is_injected(cpu, &latency_truncated) ? BITS(4, 0) : UINT64_MAX);
	if (is_core_in(intel_get_pmu_info(cpu)->core, CORES(GLC, CGC) | CORES(GRT, DKT)))
		group.latency = FIELD_PREP(PEBS_LATENCY_CACHE, group.latency) |
				FIELD_PREP(PEBS_LATENCY_INSTRUCTION,
					   min_u64(group.latency + access->tlb_latency, UINT16_MAX));
	return group;
}

static void build_fixed_size_record(struct cpu *cpu, const struct pebs_sample *sample,
				    struct pebs_bytes *record)
{
	static const size_t sizes[] = { PEBS_RECORD_SIZE_0, PEBS_RECORD_SIZE_1, PEBS_RECORD_SIZE_2,
					PEBS_RECORD_SIZE_3 };
	struct pebs_memory memory = build_memory_group(cpu, sample);
	struct pebs_record tail = {
		.status = sample->status,
		.data_address = memory.data_address,
		.data_source = memory.data_source,
		.latency = memory.latency,
		.eventing_ip = get_eventing_ip(cpu, sample->retired),
		.tsc = get_timestamp(cpu),
	};

	append_registers(cpu, sample->retired, record);
	append_bytes(record, (const u8 *)&tail + record->size, sizes[pebs_get_format(cpu)] - record->size);
}

static void append_xmms(struct cpu *cpu, struct pebs_bytes *record)
{
	struct pebs_xmms group;

	for (unsigned i = 0; i < ARRAY_SIZE(group.xmm); i++)
		guest_get_xmm(cpu, i, (u8 *)group.xmm[i]);
	if (is_injected(cpu, &xmm_high_lost))
		group.xmm[9][1] = 0;
	append_bytes(record, &group, sizeof(group));
}

static void append_lbrs(struct cpu *cpu, u64 groups, struct pebs_bytes *record)
{
	for (unsigned age = 0; age <= FIELD_GET(PEBS_DATA_LBR_ENTRIES, groups); age++) {
		struct pebs_lbr entry = lbr_get_entry(cpu, age + is_injected(cpu, &lbrs_skip_newest));

		append_bytes(record, &entry, sizeof(entry));
	}
}

static void build_adaptive_record(struct cpu *cpu, const struct pebs_sample *sample,
				  struct pebs_bytes *record)
{
	struct pebs_basic basic = { sample->groups, get_eventing_ip(cpu, sample->retired), sample->status,
				    get_timestamp(cpu) };
	struct pebs_memory memory = build_memory_group(cpu, sample);
	size_t omitted_size = 0;

	record->size = sizeof(basic);
	if (sample->groups & PEBS_DATA_MEMORY)
		append_bytes(record, &memory, sizeof(memory));
	if (sample->groups & PEBS_DATA_GPRS)
		append_registers(cpu, sample->retired, record);
	if (sample->groups & PEBS_DATA_XMMS) {
		append_xmms(cpu, record);
		omitted_size = is_injected(cpu, &size_without_xmms) ? sizeof(struct pebs_xmms) : 0;
	}
	if (sample->groups & PEBS_DATA_LBRS)
		append_lbrs(cpu, sample->groups, record);
	if (intel_get_pmu_info(cpu)->capabilities & PERF_CAP_PEBS_TIMING)
		basic.header |= FIELD_PREP(PEBS_HEADER_RETIRE_LATENCY, sample->retired->ops);
	basic.header |= FIELD_PREP(PEBS_HEADER_SIZE, record->size - omitted_size);
	memcpy(record->data, &basic, sizeof(basic));
}

void pebs_build_record(struct cpu *cpu, const struct pebs_sample *sample, struct pebs_bytes *record)
{
	record->size = 0;
	if (pebs_get_format(cpu) >= PEBS_FORMAT_ADAPTIVE)
		build_adaptive_record(cpu, sample, record);
	else
		build_fixed_size_record(cpu, sample, record);
}

REQUIRE_FOR_FILE(has_pebs(cpu), "Intel PEBS");
REQUIRE(pebs_get_format(cpu) >= PEBS_FORMAT_EVENTING_IP, "PEBS format 2 or later", &eventing_ip_late,
	&eventing_ip_truncated, &address_of_line, &latency_truncated);
REQUIRE(pebs_get_format(cpu) >= PEBS_FORMAT_APPLICABLE, "PEBS format 3 or later", &tsc_stale);
REQUIRE(intel_get_pmu_info(cpu)->capabilities &PERF_CAP_PEBS_BASELINE, "adaptive PEBS", &size_without_xmms,
	&xmm_high_lost, &lbrs_skip_newest);
