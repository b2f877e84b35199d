#include "model/amd/events.h"

#include "model/amd/errata.h"
#include "model/events.h"
#include "model/seed.h"
#include "pmu/amd/regs.h"

#define ANY_UMASK	0
#define EVS_TAKEN	(EVS_NEAR_TAKEN | EVS(FAR) | EVS_DELIVERIES)
#define EVS_INDIRECT	(EVS(INDIRECT_JUMP) | EVS(INDIRECT_CALL))
#define EVENT_OP_SOURCE 0x0aa

ERRATUM_WITHOUT_FAULT(1287, MILAN);

/* An event selector counts the events of every row that matches its code and any bit of its unit mask. */
static const struct event_row {
	u16 code;
	u8 umask;
	u8 first, last; /* generation range; `last` is 0 if unbounded */
	u64 events;
	const char *unverified; /* name of the seeded choice that enables the row */
} event_table[] = {
	{ 0x076, ANY_UMASK, .events = EVS(CYCLES) },
	{ 0x120, 0x01, ZEN4, .events = EVS(REF_CYCLES) },
	{ 0x0c0, ANY_UMASK, .events = EVS(INSTRUCTIONS) | EVS_DELIVERIES },
	{ 0x0c1, ANY_UMASK, .events = EVS(OPS) },
	{ EVENT_OP_SOURCE, 0x02, ZEN2, .events = EVS(OPS) }, /* Every op comes from the op cache. */
	{ 0x0c2, ANY_UMASK, .events = EVS_BRANCHES | EVS_DELIVERIES },
	{ 0x0c3, ANY_UMASK, .events = EVS_MISSED },
	{ 0x0c3, ANY_UMASK, BEFORE_ZEN, ZEN1, .events = EVS(FAR) | EVS_DELIVERIES },
	{ 0x0c4, ANY_UMASK, .events = EVS_TAKEN },
	{ 0x0c5, ANY_UMASK, .events = EVS_MISSED & ~EVS(MISSED_NOT_TAKEN) },
	{ 0x0c6, ANY_UMASK, .events = EVS(FAR) | EVS_DELIVERIES },
	{ 0x0c8, ANY_UMASK, .events = EVS(RETURN) },
	{ 0x0c9, ANY_UMASK, .events = EVS(MISSED_RETURN) },
	{ 0x0ca, ANY_UMASK, .events = EVS(MISSED_JUMP) | EVS(MISSED_CALL) },
	{ 0x0cc, ANY_UMASK, ZEN3, .events = EVS_INDIRECT },
	{ 0x0cc, ANY_UMASK, ZEN3, .events = EVS(RETURN), .unverified = "returns are indirect branches" },
	{ 0x0d1, ANY_UMASK, ZEN1, .events = EVS_CONDITIONAL },
	{ 0x1c7, ANY_UMASK, ZEN1, .events = EVS(MISSED_NOT_TAKEN) | EVS(MISSED_TAKEN) },
	{ 0x1d0, ANY_UMASK, ZEN1, .events = EVS(FUSED) },
	{ 0x02c, ANY_UMASK, ZEN1, .events = EVS(INTERRUPT) },
	{ 0x02c, ANY_UMASK, ZEN1, .events = EVS(NMI), .unverified = "NMIs are interrupts taken" },
	{ 0x02b, ANY_UMASK, ZEN2, .events = EVS(SMI) },
	{ 0x02b, ANY_UMASK, BEFORE_ZEN, ZEN1, .events = EVS(SMI), .unverified = "Zen 1 counts SMIs" },
	{ 0x026, ANY_UMASK, .events = EVS(CLFLUSH) },
	{ 0x027, ANY_UMASK, .events = EVS(CPUID) },
	{ 0x025, 0x01, ZEN1, .events = EVS(SPLIT_LOCK) },
	{ 0x04b, 0x07, .events = EVS(PREFETCH) },
	{ 0x029, 0x01, ZEN1, .events = EVS(LOAD) },
	{ 0x029, 0x02, ZEN1, .events = EVS(STORE) },
	{ 0x029, 0x04, ZEN1, .events = EVS(LOAD_STORE) },
	{ 0x040, ANY_UMASK, .events = EVS(LOAD) | EVS(STORE) | EVS(LOAD_STORE) },
	{ 0x060, 0x80, ZEN1, .events = EVS(L1D_MISS) },
	{ 0x060, 0x10, ZEN1, .events = EVS(L1I_MISS) },
	{ 0x064, 0x08, ZEN1, .events = EVS(L2_MISS) },
	{ 0x064, 0x01, ZEN1, .events = EVS(L2_CODE_MISS) },
	{ 0x045, 0x0f, ZEN1, .events = EVS(DTLB_L2_HIT) },
	{ 0x045, 0xf0, ZEN1, .events = EVS(DTLB_WALK) },
	{ 0x084, ANY_UMASK, .events = EVS(ITLB_L2_HIT) },
	{ 0x085, ANY_UMASK, BEFORE_ZEN, ZEN1, .events = EVS(ITLB_WALK) },
	{ 0x085, 0x0f, ZEN2, .events = EVS(ITLB_WALK) },
	{ 0x003, 0x11, BEFORE_ZEN, ZEN1, .events = EVS(FLOP_ADD) },
	{ 0x003, 0x22, BEFORE_ZEN, ZEN1, .events = EVS(FLOP_MULTIPLY) },
	{ 0x003, 0x44, BEFORE_ZEN, ZEN1, .events = EVS(FLOP_DIVIDE) },
	{ 0x003, 0x88, BEFORE_ZEN, ZEN1, .events = EVS(FLOP_FMA) },
	{ 0x003, 0x01, ZEN2, .events = EVS(FLOP_ADD) },
	{ 0x003, 0x02, ZEN2, .events = EVS(FLOP_MULTIPLY) },
	{ 0x003, 0x04, ZEN2, .events = EVS(FLOP_DIVIDE) },
	{ 0x003, 0x08, ZEN2, .events = EVS(FLOP_FMA) },
	{ 0x1cf, 0x01, .events = EVS(OP_TAGGED) },
	{ 0x1cf, 0x02, .events = EVS(TAGGED_OP_RETIRED) },
};

/* Families 10h to 16h count misses and interrupts with event codes that Zen reassigned. */
static const struct event_row pre_zen_event_table[] = {
	{ 0x041, ANY_UMASK, .events = EVS(L1D_MISS) },	{ 0x081, ANY_UMASK, .events = EVS(L1I_MISS) },
	{ 0x07d, 0x01, .events = EVS(L1I_MISS) },	{ 0x07d, 0x02, .events = EVS(L1D_MISS) },
	{ 0x07e, 0x01, .events = EVS(L2_CODE_MISS) },	{ 0x07e, 0x02, .events = EVS(L2_MISS) },
	{ 0x045, 0x07, .events = EVS(DTLB_L2_HIT) },	{ 0x046, 0x07, .events = EVS(DTLB_WALK) },
	{ 0x0cf, ANY_UMASK, .events = EVS(INTERRUPT) }, { 0x080, ANY_UMASK, .events = EVS(FETCHES) },
};

enum generation amd_get_generation(const struct cpu *cpu)
{
	const unsigned model = cpu->model;

	switch (cpu->family) {
	case 0x17:
		return model < 0x30 || (model >= 0x50 && model < 0x60) ? ZEN1 : ZEN2;
	case 0x18: /* Hygon */
		return ZEN1;
	case 0x19:
		return model < 0x10 || (model >= 0x20 && model < 0x60) ? ZEN3 : ZEN4;
	default:
		return cpu->family < 0x17 ? BEFORE_ZEN : ZEN5;
	}
}

unsigned amd_get_event_code(u64 select)
{
	return FIELD_GET(AMD_EVTSEL_EVENT_HIGH, select) << 8 | FIELD_GET(EVTSEL_EVENT, select);
}

static u64 lookup_events(const struct event_row *table, size_t count, enum generation generation, u64 select)
{
	const unsigned code = amd_get_event_code(select), umask = FIELD_GET(EVTSEL_UMASK, select);
	u64 events = 0;

	for (const struct event_row *row = table; row < table + count; row++)
		if (row->code == code && (row->umask == ANY_UMASK || (row->umask & umask)) &&
		    generation >= row->first && (!row->last || generation <= row->last) &&
		    (!row->unverified || get_seeded_choice(row->unverified, 2)))
			events |= row->events;
	return events;
}

u64 amd_get_selected_events(const struct cpu *cpu, u64 select)
{
	const enum generation generation = amd_get_generation(cpu);
	const u64 events = lookup_events(event_table, ARRAY_SIZE(event_table), generation, select);

	if (amd_get_event_code(select) == EVENT_OP_SOURCE && has_erratum(cpu, &erratum_1287))
		return 0;
	if (generation != BEFORE_ZEN)
		return events;
	return events |
	       lookup_events(pre_zen_event_table, ARRAY_SIZE(pre_zen_event_table), generation, select);
}
