/*
 * Models LBRv2, a stack of the last taken branches with the newest first. debugctl.c implements the freeze.
 */
#include <string.h>

#include "model/amd/debugctl.h"
#include "model/amd/errata.h"
#include "model/amd/records.h"
#include "model/counter_set.h"
#include "model/seed.h"
#include "model/timeline.h"
#include "pmu/amd/regs.h"

#define MAX_RECORDS	   64
#define FALSE_RECORD_ODDS  200 /* under erratum 1452 */
#define FROM_RESERVED_BITS BITS(62, 57)
#define TO_RESERVED_BITS   BITS(60, 57) /* Bit 61 is also reserved, but marks erratum 1452. */
#define STUCK_RECORD	   3

/* The fault periods are prime so that no loop length keeps every corrupt record out of the final stack. */
ERRATUM(1452, "zen5", "instructions that are not branches enter the LBR, as on Zen 4",
	{ 0x19, 0x10, 0x1f, 0 });

FAULT(skips_branch, "lbrv2-skips-branch", "zen4", "the LBR omits one branch in 199");
FAULT(swaps, "lbrv2-swaps-records", "zen4", "one branch in 101 enters the LBR behind the one before it");
FAULT(shallow, "lbrv2-shallow", "zen4", "the last of the advertised LBR records is never written");
FAULT(source_bit, "lbrv2-source-bit", "zen4", "bit 5 of an LBR source address flips in one record in 499");
FAULT(leaky_returns, "lbrv2-return-filter", "zen4", "the LBR's return filter passes one return in 7");
FAULT(wrong_call_filter, "lbrv2-call-filter", "zen4",
      "the LBR filters indirect calls as if they were relative");
FAULT(no_user_filter, "lbrv2-ring-filter", "zen4", "the LBR's filter of ring 3 does nothing");
FAULT(no_mispredict, "lbrv2-no-mispredict", "zen4", "the LBR never flags a mispredicted branch");
FAULT(false_mispredict, "lbrv2-false-mispredict", "zen4",
      "the LBR flags every other predicted branch as mispredicted");
FAULT(valid_wrong_path, "lbrv2-valid-wrong-path", "zen4", "branches of a wrong path enter the LBR as valid");
FAULT(unmarked, "lbrv2-unmarked-false-record", "zen4", "the false LBR records of erratum 1452 lack bit 61");
FAULT(unstoppable, "lbrv2-unstoppable", "zen4", "once enabled, the LBR records regardless of its enable bit");
FAULT(dead, "lbrv2-dead", "zen4", "the advertised LBR never records");
FAULT(never_valid, "lbrv2-never-valid", "zen4",
      "LBR records keep their speculative state, and never become valid");
FAULT(far_inverted, "lbrv2-far-filter", "zen4", "the LBR's filter of far transfers is inverted");
FAULT(rings_swapped, "lbrv2-rings-crossed", "zen4", "the LBR's two ring filters are swapped");
FAULT(freeze_leaks, "lbrv2-freeze-leaks", "zen4", "a frozen LBR still records interrupts");
FAULT(always_fused, "lbrv2-always-fused", "zen4",
      "the LBR reports the instruction before a branch even while the legacy LBR disables fusion");
FAULT(old_records_invalid, "lbrv2-old-records-invalid", "zen4",
      "an LBR record loses its valid bit when it moves to the older half of the stack");
FAULT(source_ring, "lbrv2-source-ring", "zen4",
      "the LBR's ring filters use the ring in which a branch starts");
FAULT(stuck_bit, "lbrv2-register-bit-stuck", "zen4",
      "software cannot set bit 40 of the TO register of LBR record 3");

/*
 * The seed selects one of these values as N: one misprediction in N leaves wrong-path records. UINT64_MAX
 * disables them.
 */
static const u64 wrong_path_odds[] = { UINT64_MAX, 1, 4 };

struct lbr {
	u64 config, select;
	unsigned depth;
	const u64 *debugctl;
	bool has_1452, always_speculative, never_speculative;
	bool reports_fused_compare, fuses_any_instruction;
	bool sets_reserved_bits;
	u64 wrong_path_odds;
	bool long_wrong_paths; /* up to `depth` records instead of one */
	struct record records[MAX_RECORDS];
};

static u64 get_branch_filter_bit(const struct cpu *cpu, enum event kind)
{
	switch (kind) {
	case EV_COND_TAKEN:
		return LBR_SELECT_JCC;
	case EV_JUMP:
		return LBR_SELECT_JMP_NEAR_REL;
	case EV_INDIRECT_JUMP:
		return LBR_SELECT_JMP_NEAR_IND;
	case EV_CALL:
		return LBR_SELECT_CALL_NEAR_REL;
	case EV_INDIRECT_CALL:
		return is_injected(cpu, &wrong_call_filter) ? LBR_SELECT_CALL_NEAR_REL
							    : LBR_SELECT_CALL_NEAR_IND;
	case EV_RETURN:
		return LBR_SELECT_RET_NEAR;
	default:
		return LBR_SELECT_FAR_BRANCH;
	}
}

static bool is_filtered(struct cpu *cpu, const struct lbr *lbr, const struct branch *branch)
{
	const u64 select =
		lbr->select ^ select_bits_if(is_injected(cpu, &far_inverted), LBR_SELECT_FAR_BRANCH);
	u64 filters = get_branch_filter_bit(cpu, branch->kind);

	if (branch->kind == EV_RETURN && should_inject_fault(cpu, &leaky_returns, 7))
		filters = 0;
	if (((is_injected(cpu, &source_ring) ? branch->from_ring : branch->to_ring) == RING_KERNEL) !=
	    is_injected(cpu, &rings_swapped))
		filters |= LBR_SELECT_KERNEL;
	else if (!is_injected(cpu, &no_user_filter))
		filters |= LBR_SELECT_USER;
	return select & filters;
}

static bool is_frozen(const struct cpu *cpu, const struct branch *branch)
{
	if ((BIT(branch->kind) & EVS_DELIVERIES) && is_injected(cpu, &freeze_leaks))
		return false;
	return counters_get_status(cpu) & AMD_GLOBAL_STATUS_LBRS_FROZEN;
}

static void push_record(struct cpu *cpu, struct lbr *lbr, struct record record)
{
	const unsigned depth = lbr->depth - is_injected(cpu, &shallow);

	if (lbr->sets_reserved_bits) {
		record.from |= FROM_RESERVED_BITS;
		record.to |= TO_RESERVED_BITS;
	}
	memmove(&lbr->records[1], &lbr->records[0], (depth - 1) * sizeof(record));
	lbr->records[0] = record;
	if (is_injected(cpu, &old_records_invalid))
		lbr->records[depth / 2].to &= ~AMD_LBR_TO_VALID;
	if (should_inject_fault(cpu, &swaps, 101)) {
		lbr->records[0] = lbr->records[1];
		lbr->records[1] = record;
	}
}

/* FROM may be the non-branch instruction before the branch, unless the legacy LBR is on (APM 13.1.1.9). */
static bool is_reported_as_fused(const struct cpu *cpu, const struct lbr *lbr, const struct branch *branch)
{
	if (!branch->fused_from || (branch->kind != EV_COND_TAKEN && branch->kind != EV_JUMP))
		return false;
	if (is_injected(cpu, &always_fused))
		return true;
	if (*lbr->debugctl & DEBUGCTL_LBR)
		return false;
	return lbr->fuses_any_instruction || (branch->fused && lbr->reports_fused_compare);
}

static void push_branch(struct cpu *cpu, struct lbr *lbr, const struct branch *branch)
{
	const u64 from = is_reported_as_fused(cpu, lbr, branch) ? branch->fused_from : branch->from;
	const bool mispredicted = branch->mispredicted ? !is_injected(cpu, &no_mispredict)
						       : should_inject_fault(cpu, &false_mispredict, 2);
	const bool valid = !is_injected(cpu, &never_valid);
	const bool speculative =
		!valid || (!lbr->never_speculative && (lbr->always_speculative || !branch->mispredicted));

	push_record(cpu, lbr,
		    (struct record){
			    .from = ((from & AMD_LBR_FROM_IP) ^
				     select_bits_if(should_inject_fault(cpu, &source_bit, 499), BIT(5))) |
				    select_bits_if(mispredicted, AMD_LBR_FROM_MISPREDICT),
			    .to = (branch->to & AMD_LBR_TO_IP) | select_bits_if(valid, AMD_LBR_TO_VALID) |
				  select_bits_if(speculative, AMD_LBR_TO_SPEC),
		    });
}

/*
 * QEMU does not execute speculatively, so wrong-path records are copies of a recent record, which has valid
 * code addresses and has passed the filters.
 */
static void push_wrong_path(struct cpu *cpu, struct lbr *lbr)
{
	const struct record recent = lbr->records[get_random(cpu, lbr->depth)];

	if ((recent.to & (AMD_LBR_TO_VALID | AMD_LBR_TO_RESERVED)) != AMD_LBR_TO_VALID)
		return;
	for (u64 remaining = lbr->long_wrong_paths ? get_random_between(cpu, 1, lbr->depth) : 1; remaining;
	     remaining--)
		push_record(
			cpu, lbr,
			(struct record){
				.from = recent.from & AMD_LBR_FROM_IP,
				.to = (recent.to & AMD_LBR_TO_IP) | AMD_LBR_TO_SPEC |
				      select_bits_if(is_injected(cpu, &valid_wrong_path), AMD_LBR_TO_VALID),
			});
}

/* Erratum 1452: the instruction at a branch's target is recorded as a branch itself. */
static void push_false_record(struct cpu *cpu, struct lbr *lbr, u64 address)
{
	push_record(cpu, lbr,
		    (struct record){
			    .from = address & AMD_LBR_FROM_IP,
			    .to = ((address + 1) & AMD_LBR_TO_IP) | AMD_LBR_TO_VALID | AMD_LBR_TO_SPEC |
				  select_bits_if(!is_injected(cpu, &unmarked), AMD_LBR_TO_RESERVED),
		    });
}

static void on_branch(struct cpu *cpu, void *self, const struct branch *branch)
{
	struct lbr *lbr = self;
	const bool enabled = (lbr->config & DBG_EXTN_CFG_LBRV2EN) || is_injected(cpu, &unstoppable);

	if (!enabled || is_injected(cpu, &dead) || is_pmu_dead(cpu) || is_frozen(cpu, branch) ||
	    is_filtered(cpu, lbr, branch) || should_inject_fault(cpu, &skips_branch, 199))
		return;
	push_branch(cpu, lbr, branch);
	if (branch->mispredicted &&
	    (is_one_in(cpu, lbr->wrong_path_odds) || is_injected(cpu, &valid_wrong_path)))
		push_wrong_path(cpu, lbr);
	if (lbr->has_1452 && is_one_in(cpu, FALSE_RECORD_ODDS))
		push_false_record(cpu, lbr, branch->to);
}

static u64 *find_register(struct lbr *lbr, u32 msr)
{
	if (msr == MSR_AMD_DBG_EXTN_CFG)
		return &lbr->config;
	if (msr == MSR_AMD_LBR_SELECT)
		return &lbr->select;
	return find_record_register(lbr->records, lbr->depth, msr);
}

static enum access_result read_msr(G_GNUC_UNUSED struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	return read_storage_msr(find_register(self, msr), value);
}

static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	if (msr == MSR_AMD_SAMP_BR_TO(STUCK_RECORD) && is_injected(cpu, &stuck_bit))
		value &= ~BIT(40);
	if (msr == MSR_AMD_LBR_SELECT)
		value = mask_reserved_bits(cpu, "LBR_SELECT", value, LBR_SELECT_MASK);
	if (msr == MSR_AMD_DBG_EXTN_CFG) {
		value = mask_reserved_bits(cpu, "DBG_EXTN_CFG", value, DBG_EXTN_CFG_LBRV2EN);
		if (value || !is_injected(cpu, &unstoppable))
			set_watch_flags(cpu, self, value ? WATCH_BRANCHES : 0);
	}
	return write_storage_msr(find_register(self, msr), value);
}

static unsigned get_advertised_depth(struct cpu *cpu)
{
	const struct cpuid perfmon = get_guest_cpuid(cpu, CPUID_AMD_PERFMON, 0);

	return perfmon.eax & AMD_PERFMON_EAX_LBR_V2 ? FIELD_GET(AMD_PERFMON_EBX_LBR_DEPTH, perfmon.ebx) : 0;
}

static bool is_supported(struct cpu *cpu)
{
	return cpu->vendor == VENDOR_AMD && get_advertised_depth(cpu) > 1;
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct lbr *lbr = self;

	lbr->depth = get_advertised_depth(cpu);
	lbr->has_1452 = has_erratum(cpu, &erratum_1452);
	lbr->always_speculative = get_seeded_choice("LBR records are all speculative", 2);
	lbr->never_speculative = get_seeded_variant("valid LBR records lack SPEC", 2);
	lbr->sets_reserved_bits = get_seeded_variant("reserved LBR bits are ones", 3) == 1;
	lbr->fuses_any_instruction = get_seeded_variant("LBR fuses any instruction", 4) == 1;
	lbr->debugctl = amd_find_debugctl(cpu);
	lbr->reports_fused_compare = get_seeded_choice("LBR names a fused compare", 2);
	lbr->wrong_path_odds =
		wrong_path_odds[get_seeded_choice("LBR wrong paths", ARRAY_SIZE(wrong_path_odds))];
	lbr->long_wrong_paths = get_seeded_choice("LBR wrong paths are long", 2);
}

UNIT(amd_lbr, .size = sizeof(struct lbr), .applies = is_supported, .reset = reset_unit, .rdmsr = read_msr,
     .wrmsr = write_msr, .branch = on_branch);

REQUIRE_FOR_FILE(is_supported(cpu), "AMD LBRv2");
REQUIRE(has_erratum(cpu, &erratum_1452), "erratum 1452", &unmarked);
