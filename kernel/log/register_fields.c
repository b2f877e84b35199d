#include "log/register_fields.h"

#include "cpu/apic_regs.h"
#include "lib/fields.h"
#include "pmu/amd/branch_regs.h"
#include "pmu/amd/ibs_regs.h"
#include "pmu/amd/regs.h"
#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/pebs_regs.h"
#include "pmu/intel/regs.h"
/*
 * Values that differ in more bits than this are unrelated, unless they are of a register with known fields.
 */
#define MAX_DIFFERING_BITS 8

/* A layout is an array of fields that ends with a zeroed one. */
struct register_field {
	u64 mask;
	const char *name;
	bool is_per_counter; /* Each bit is a flag, whose name ends with its index in the field. */
};

#define FIELD(prefix, name)                \
	{                                  \
		prefix##name, #name, false \
	}

#define COMMON_SELECT_FIELDS                                                                        \
	FIELD(EVTSEL_, EVENT), FIELD(EVTSEL_, UMASK), FIELD(EVTSEL_, USR), FIELD(EVTSEL_, OS),      \
		FIELD(EVTSEL_, EDGE), FIELD(EVTSEL_, INT), FIELD(EVTSEL_, EN), FIELD(EVTSEL_, INV), \
		FIELD(EVTSEL_, CMASK)

static const struct register_field intel_select[] = {
	COMMON_SELECT_FIELDS,	   FIELD(EVTSEL_, PIN_CONTROL),
	FIELD(EVTSEL_, ANYTHREAD), FIELD(EVTSEL_, IN_TX),
	FIELD(EVTSEL_, IN_TXCP),   FIELD(EVTSEL_, ADAPTIVE),
	FIELD(EVTSEL_, LBR_LOG),   FIELD(EVTSEL_, EQ),
	FIELD(EVTSEL_, UMASK2),	   { 0 },
};

static const struct register_field amd_select[] = {
	COMMON_SELECT_FIELDS,	       FIELD(AMD_EVTSEL_, EVENT_HIGH), FIELD(AMD_EVTSEL_, GUEST_ONLY),
	FIELD(AMD_EVTSEL_, HOST_ONLY), { BIT(43), "PREC_RET", false }, { 0 },
};

#define COUNTER_FIELDS                          \
	{ GLOBAL_GENERAL_ALL, "PMC", true },    \
	{                                       \
		GLOBAL_FIXED_ALL, "FIXED", true \
	}

static const struct register_field counter_flags[] = { COUNTER_FIELDS, { 0 } };

static const struct register_field intel_status[] = {
	COUNTER_FIELDS,
	FIELD(GLOBAL_, METRICS),
	FIELD(GLOBAL_STATUS_, TRACE_TOPA_PMI),
	FIELD(GLOBAL_STATUS_, LBR_FRZ),
	FIELD(GLOBAL_STATUS_, CTR_FRZ),
	FIELD(GLOBAL_STATUS_, ASCI),
	FIELD(GLOBAL_STATUS_, OVF_UNCORE),
	FIELD(GLOBAL_STATUS_, OVF_BUFFER),
	FIELD(GLOBAL_STATUS_, COND_CHGD),
	{ 0 },
};

static const struct register_field amd_status[] = {
	{ BITS(15, 0), "PMC", true },
	FIELD(AMD_GLOBAL_STATUS_, LBRS_FROZEN),
	FIELD(AMD_GLOBAL_STATUS_, COUNTERS_FROZEN),
	{ 0 },
};

static const struct register_field debugctl[] = {
	FIELD(DEBUGCTL_, LBR),
	FIELD(DEBUGCTL_, BTF),
	FIELD(DEBUGCTL_, BTS),
	FIELD(DEBUGCTL_, FREEZE_LBRS_ON_PMI),
	FIELD(DEBUGCTL_, FREEZE_PERFMON_ON_PMI),
	FIELD(DEBUGCTL_, FREEZE_IN_SMM),
	{ 0 },
};

static const struct register_field lvt[] = {
	FIELD(LVT_, VECTOR), FIELD(LVT_, DELIVERY), FIELD(LVT_, MASKED), { 0 }
};

static const struct register_field ibs_fetch_ctl[] = {
	FIELD(IBS_FETCH_, MAX_CNT), FIELD(IBS_FETCH_, CNT),	     FIELD(IBS_FETCH_, LAT),
	FIELD(IBS_FETCH_, EN),	    FIELD(IBS_FETCH_, VAL),	     FIELD(IBS_FETCH_, COMP),
	FIELD(IBS_FETCH_, RAND_EN), FIELD(IBS_FETCH_, L3_MISS_ONLY), { 0 },
};

static const struct register_field ibs_op_ctl[] = {
	FIELD(IBS_OP_, MAX_CNT),   FIELD(IBS_OP_, L3_MISS_ONLY),
	FIELD(IBS_OP_, EN),	   FIELD(IBS_OP_, VAL),
	FIELD(IBS_OP_, CNT_CTL),   FIELD(IBS_OP_, MAX_CNT_EXT),
	FIELD(IBS_OP_, CUR_CNT),   FIELD(IBS_OP_, LD_LAT_THRSH),
	FIELD(IBS_OP_, LD_LAT_EN), { 0 },
};

static const struct register_field debug_extension[] = {
	FIELD(DBG_EXTN_CFG_, BRSMEN), FIELD(DBG_EXTN_CFG_, VB),	 FIELD(DBG_EXTN_CFG_, LBRV2EN),
	FIELD(DBG_EXTN_CFG_, MSROFF), FIELD(DBG_EXTN_CFG_, PMC), { 0 },
};
/*
 * An entry describes `count` MSRs, `stride` addresses apart. The name of each of several ends with its index.
 */
struct msr_range {
	const char *name;
	u32 first, count, stride;
	const struct register_field *layout; /* NULL if the register holds a single number */
};

#define MSR(name, layout)                       \
	{                                       \
#name, MSR_##name, 1, 1, layout \
	}
#define MSR_ARRAY(name, count, layout)                                             \
	{                                                                          \
#name, MSR_##name(0), count, MSR_##name(1) - MSR_##name(0), layout \
	}

static const struct msr_range msr_ranges[] = {
	MSR(DEBUGCTL, debugctl),
	{ "LVTPC", X2APIC_MSR(APIC_LVTPC), 1, 1, lvt },
	MSR_ARRAY(PMC, LEGACY_COUNTERS, NULL),
	MSR_ARRAY(A_PMC, LEGACY_COUNTERS, NULL),
	MSR_ARRAY(PERFEVTSEL, LEGACY_COUNTERS, intel_select),
	MSR_ARRAY(FIXED_CTR, FIXED_COUNTER_COUNT, NULL),
	MSR_ARRAY(V6_PMC, 32, NULL),
	MSR_ARRAY(V6_PERFEVTSEL, 32, intel_select),
	MSR_ARRAY(V6_FIXED_CTR, 16, NULL),
	MSR(FIXED_CTR_CTRL, NULL),
	MSR(PERF_CAPABILITIES, NULL),
	MSR(PERF_METRICS, NULL),
	MSR(PERF_GLOBAL_CTRL, counter_flags),
	MSR(PERF_GLOBAL_STATUS, intel_status),
	MSR(PERF_GLOBAL_STATUS_RESET, intel_status),
	MSR(PERF_GLOBAL_STATUS_SET, intel_status),
	MSR(PERF_GLOBAL_INUSE, counter_flags),
	MSR(PEBS_ENABLE, NULL),
	MSR(PEBS_DATA_CFG, NULL),
	MSR(PEBS_LD_LAT, NULL),
	MSR(DS_AREA, NULL),
	MSR(LBR_SELECT, NULL),
	MSR(LBR_TOS, NULL),
	MSR_ARRAY(LBR_FROM, 32, NULL),
	MSR_ARRAY(LBR_TO, 32, NULL),
	MSR_ARRAY(LBR_INFO, 32, NULL),
	MSR(ARCH_LBR_CTL, NULL),
	MSR(ARCH_LBR_DEPTH, NULL),
	MSR_ARRAY(ARCH_LBR_FROM, 64, NULL),
	MSR_ARRAY(ARCH_LBR_TO, 64, NULL),
	MSR_ARRAY(ARCH_LBR_INFO, 64, NULL),
	MSR_ARRAY(AMD_LEGACY_PERF_CTL, AMD_LEGACY_COUNTERS, amd_select),
	MSR_ARRAY(AMD_LEGACY_PERF_CTR, AMD_LEGACY_COUNTERS, NULL),
	MSR_ARRAY(AMD_PERF_CTL, 16, amd_select),
	MSR_ARRAY(AMD_PERF_CTR, 16, NULL),
	MSR(AMD_GLOBAL_CTL, amd_status),
	MSR(AMD_GLOBAL_STATUS, amd_status),
	MSR(AMD_GLOBAL_STATUS_CLR, amd_status),
	MSR(AMD_GLOBAL_STATUS_SET, amd_status),
	MSR(AMD_IRPERF, NULL),
	MSR(AMD_LBR_SELECT, NULL),
	MSR(AMD_DBG_EXTN_CFG, debug_extension),
	MSR_ARRAY(AMD_SAMP_BR_FROM, BRS_DEPTH, NULL),
	MSR_ARRAY(AMD_SAMP_BR_TO, BRS_DEPTH, NULL),
	MSR(IBS_FETCH_CTL, ibs_fetch_ctl),
	MSR(IBS_FETCH_LIN_ADDR, NULL),
	MSR(IBS_FETCH_PHYS_ADDR, NULL),
	MSR(IBS_FETCH_EXTD_CTL, NULL),
	MSR(IBS_OP_CTL, ibs_op_ctl),
	MSR(IBS_OP_RIP, NULL),
	MSR(IBS_OP_DATA, NULL),
	MSR(IBS_OP_DATA2, NULL),
	MSR(IBS_OP_DATA3, NULL),
	MSR(IBS_OP_DATA4, NULL),
	MSR(IBS_DC_LIN_ADDR, NULL),
	MSR(IBS_DC_PHYS_ADDR, NULL),
	MSR(IBS_BR_TARGET, NULL),
	MSR(IBS_CTL, NULL),
};

/* If the field `key` is the address of a known MSR, appends KEY_name and returns that MSR's layout. */
static const struct register_field *add_msr_name(struct text *text, const char *fields, const char *key)
{
	u64 msr;

	if (!fields_find_hex(fields, key, &msr))
		return NULL;
	for (const struct msr_range *range = msr_ranges; range < msr_ranges + ARRAY_SIZE(msr_ranges);
	     range++) {
		u64 offset = msr - range->first;

		if (offset % range->stride || offset / range->stride >= range->count)
			continue;
		text_add(text, " %s_name=%s", key, range->name);
		if (range->count > 1)
			text_add(text, "%lu", offset / range->stride);
		return range->layout;
	}
	return NULL;
}

static const struct register_field *find_field(const struct register_field *layout, unsigned bit)
{
	for (; layout && layout->mask; layout++)
		if (layout->mask & BIT(bit))
			return layout;
	return NULL;
}

/*
 * Appends " key=" and the nonzero fields of `value`, unless it is 0. A flag is NAME, a wider field is
 * NAME:VALUE, and a bit outside `layout`, which may be NULL, is bitN.
 */
static void add_field_list(struct text *text, const char *key, const struct register_field *layout, u64 value)
{
	if (value)
		text_add(text, " %s", key);
	for (char separator = '='; value; separator = ',') {
		unsigned bit = find_first_bit(value);
		const struct register_field *field = find_field(layout, bit);

		text_add(text, "%c%s", separator, field ? field->name : "bit");
		if (!field || field->is_per_counter) {
			text_add(text, "%u", bit - (field ? find_first_bit(field->mask) : 0));
			value &= ~BIT(bit);
			continue;
		}
		if (count_bits(field->mask) > 1)
			text_add(text, ":0x%lx", FIELD_GET(field->mask, value));
		value &= ~field->mask;
	}
}

/* Appends KEY_fields if the field `key` is hexadecimal and `layout` is not NULL. */
static void add_value_fields(struct text *text, const char *fields, const char *key,
			     const struct register_field *layout)
{
	u64 value;
	TEXT(decoded_key, 32);

	text_add(&decoded_key, "%s_fields", key);
	if (layout && fields_find_hex(fields, key, &value))
		add_field_list(text, decoded_key.data, layout, value);
}

static void add_differing_bits(struct text *text, const char *fields, const struct register_field *layout)
{
	u64 expected, observed;

	if (!fields_find_hex(fields, "expected", &expected) ||
	    !fields_find_hex(fields, "observed", &observed) ||
	    (!layout && count_bits(expected ^ observed) > MAX_DIFFERING_BITS))
		return;
	add_field_list(text, "missing_bits", layout, expected & ~observed);
	add_field_list(text, "extra_bits", layout, observed & ~expected);
}

void text_add_decoded_registers(struct text *text, const char *fields, enum architecture architecture)
{
	const struct register_field *layout = add_msr_name(text, fields, "msr");
	const struct register_field *read_layout = add_msr_name(text, fields, "read_msr");

	add_msr_name(text, fields, "written_msr");
	add_differing_bits(text, fields, layout ? layout : read_layout);
	add_value_fields(text, fields, "written", layout);
	add_value_fields(text, fields, "debugctl", debugctl);

	/* Beside `enable`, `select` is the LBR filter and not an event select. */
	if (!fields_find_value(fields, "enable").length)
		add_value_fields(text, fields, "select",
				 architecture == ARCH_INTEL ? intel_select : amd_select);
}
