/*
 * Models AMD Branch Sampling (BRS). When the selected counter overflows, its PMI is held until the next 16
 * taken branches are recorded.
 */
#include "model/amd/records.h"
#include "model/counter_set.h"
#include "model/lvt.h"
#include "model/seed.h"
#include "model/timeline.h"
#include "pmu/amd/regs.h"

#define CONFIG_BITS                                                                            \
	(DBG_EXTN_CFG_BRSMEN | DBG_EXTN_CFG_BRS_ONES | DBG_EXTN_CFG_VB | DBG_EXTN_CFG_MSROFF | \
	 DBG_EXTN_CFG_PMC)

HAZARD(hidden_offset, "brs-hidden-offset", "zen3", "MSROFF and VB read as 0 until the recording has ended");

FAULT(records_early, "brs-records-early", "zen3",
      "BRS starts to record when it is enabled, before the overflow");
FAULT(records_like_lbr, "brs-looks-back", "zen3",
      "BRS reports the 16 branches before the overflow, as an LBR would");
FAULT(skips_branch, "brs-skips-branch", "zen3", "BRS omits one branch in 200");
FAULT(no_returns, "brs-no-returns", "zen3", "BRS does not record returns");
FAULT(always_on, "brs-ignores-enable", "zen3", "an overflow starts the recording even with BRSMEN clear");
FAULT(source_bit, "brs-source-bit", "zen3", "bit 4 of the source address in BRS record 2 is inverted");
FAULT(stuck_record, "brs-stuck-record", "zen3", "BRS never writes record 11");
FAULT(not_held, "brs-nmi-not-held", "zen3", "BRS delivers the overflow's PMI before its buffer is full");
FAULT(never_released, "brs-nmi-not-released", "zen3",
      "clearing BRSMEN loses the interrupt that BRS was holding");
FAULT(drops_nmi, "brs-swallows-nmi", "zen3", "BRS never delivers its counter's PMI, regardless of BRSMEN");
FAULT(wraps, "brs-wraps", "zen3", "a full BRS stays enabled, and keeps recording until the PMI is handled");
FAULT(wrong_offset, "brs-partial-offset", "zen3",
      "MSROFF is one too high after BRS is stopped with a partial buffer");
FAULT(never_valid, "brs-not-valid", "zen3", "one full BRS buffer in 20 has VB clear");
FAULT(loses_poison, "brs-loses-poison", "zen3", "software cannot write a BRS target register");
FAULT(stops_counter, "brs-stops-counter", "zen3", "the counter does not count while BRS records");

/*
 * The seed selects one of these as the maximum number of taken branches between the overflow and the first
 * record.
 */
static const u64 start_skids[] = { 0, 3, 12, 40 };

struct brs {
	u64 config;
	bool triggered; /* counter overflowed, buffer not yet full */
	bool pmi_pending;
	u64 skid_remaining;
	struct record records[BRS_DEPTH];
};

/*
 * Returns the mask of LVT entries that are held during recording. AMD does not document which interrupts
 * other than the PMI are held, so the seed selects them.
 */
static unsigned get_held_lvt_entries(void)
{
	static const unsigned choices[] = { 0, BIT(LVT_PERFORMANCE), BIT(LVT_ENTRIES) - 1 };

	return choices[get_seeded_choice("BRS holds other interrupts", ARRAY_SIZE(choices))];
}

static void start_recording(struct cpu *cpu, struct brs *brs)
{
	brs->triggered = true;
	brs->skid_remaining = get_random(
		cpu, start_skids[get_seeded_choice("BRS start skid", ARRAY_SIZE(start_skids))] + 1);
	if (is_injected(cpu, &stops_counter))
		counters_set_frozen(cpu, BIT(FIELD_GET(DBG_EXTN_CFG_PMC, brs->config)));
	if (!is_injected(cpu, &not_held))
		lvt_hold(cpu, get_held_lvt_entries());
}

static void release_interrupts(struct cpu *cpu, struct brs *brs)
{
	if (is_injected(cpu, &stops_counter))
		counters_set_frozen(cpu, 0);
	lvt_hold(cpu, 0);
	if (brs->pmi_pending)
		lvt_signal(cpu, LVT_PERFORMANCE, 0);
	brs->pmi_pending = false;
}

static void disable_sampling(struct cpu *cpu, struct brs *brs)
{
	brs->config &= ~DBG_EXTN_CFG_BRSMEN;
	brs->triggered = false;
	release_interrupts(cpu, brs);
	set_watch_flags(cpu, brs, 0);
}

static bool on_overflow(struct cpu *cpu, void *self, unsigned counter_index)
{
	struct brs *brs = self;
	const bool interrupt_enabled = counter_get_config(cpu, counter_index)->interrupt;

	if (is_injected(cpu, &drops_nmi) && counter_index == FIELD_GET(DBG_EXTN_CFG_PMC, brs->config))
		return true;
	if (is_injected(cpu, &always_on)) {
		brs->config |= DBG_EXTN_CFG_BRSMEN;
		set_watch_flags(cpu, brs, WATCH_BRANCHES);
	}
	if (!(brs->config & DBG_EXTN_CFG_BRSMEN) || counter_index != FIELD_GET(DBG_EXTN_CFG_PMC, brs->config))
		return false;
	if (is_injected(cpu, &records_like_lbr)) {
		disable_sampling(cpu, brs);
		return false;
	}
	if (!brs->triggered && (interrupt_enabled || get_seeded_choice("BRS starts without INT", 2)))
		start_recording(cpu, brs);
	if (!interrupt_enabled || is_injected(cpu, &not_held))
		return false;
	brs->pmi_pending = true;
	return true;
}

/* Returns the TO register value for `target`. The seed selects the value of reserved bits 63:61. */
static u64 encode_target(u64 target)
{
	const u64 reserved[] = { target, 0, UINT64_MAX };

	return (target & BRS_TO_IP) |
	       (reserved[get_seeded_choice("BRS reserved bits", ARRAY_SIZE(reserved))] & ~BRS_TO_IP);
}

static void set_offset(struct brs *brs, unsigned offset)
{
	brs->config =
		(brs->config & ~DBG_EXTN_CFG_MSROFF) | FIELD_PREP(DBG_EXTN_CFG_MSROFF, offset % BRS_DEPTH);
}

static void record_branch(struct cpu *cpu, struct brs *brs, const struct branch *branch)
{
	const unsigned offset = FIELD_GET(DBG_EXTN_CFG_MSROFF, brs->config);

	if (offset != 11 || !is_injected(cpu, &stuck_record))
		brs->records[offset] = (struct record){
			branch->from ^ select_bits_if(offset == 2 && is_injected(cpu, &source_bit), BIT(4)),
			encode_target(branch->to)
		};
	brs->config |= DBG_EXTN_CFG_VB;
	set_offset(brs, offset + 1);
	if (offset < BRS_DEPTH - 1 || !brs->triggered)
		return;
	if (should_inject_fault(cpu, &never_valid, 20))
		brs->config &= ~DBG_EXTN_CFG_VB;
	if (is_injected(cpu, &wraps))
		release_interrupts(cpu, brs);
	else
		disable_sampling(cpu, brs);
}

static void record_as_lbr(struct brs *brs, const struct branch *branch)
{
	for (unsigned i = 1; i < BRS_DEPTH; i++)
		brs->records[i - 1] = brs->records[i];
	brs->records[BRS_DEPTH - 1] = (struct record){ branch->from, encode_target(branch->to) };
	brs->config |= DBG_EXTN_CFG_VB;
}

static void on_branch(struct cpu *cpu, void *self, const struct branch *branch)
{
	struct brs *brs = self;

	if ((brs->config & DBG_EXTN_CFG_BRSMEN) && is_injected(cpu, &records_like_lbr))
		record_as_lbr(brs, branch);
	if (!(brs->config & DBG_EXTN_CFG_BRSMEN) || (!brs->triggered && !is_injected(cpu, &records_early)))
		return;
	if (brs->skid_remaining)
		brs->skid_remaining--;
	else if (!should_inject_fault(cpu, &skips_branch, 200) &&
		 !(branch->kind == EV_RETURN && is_injected(cpu, &no_returns)))
		record_branch(cpu, brs, branch);
}

static void write_config(struct cpu *cpu, struct brs *brs, u64 value)
{
	if ((value & DBG_EXTN_CFG_BRS_ONES) != DBG_EXTN_CFG_BRS_ONES)
		report_misuse(cpu, "DBG_EXTN_CFG written without bits 4:3 set");
	if (FIELD_GET(DBG_EXTN_CFG_PMC, value) >= AMD_CORE_COUNTERS)
		report_misuse(cpu, "DBG_EXTN_CFG names a counter that does not exist");
	brs->config = mask_reserved_bits(cpu, "DBG_EXTN_CFG", value, CONFIG_BITS);
	if (value & DBG_EXTN_CFG_BRSMEN) {
		set_watch_flags(cpu, brs, WATCH_BRANCHES);
		return;
	}
	if (brs->triggered && is_injected(cpu, &wrong_offset))
		set_offset(brs, FIELD_GET(DBG_EXTN_CFG_MSROFF, value) + 1);
	if (is_injected(cpu, &never_released))
		brs->pmi_pending = false;
	disable_sampling(cpu, brs);
}

static enum access_result read_msr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	struct brs *brs = self;

	if (msr != MSR_AMD_DBG_EXTN_CFG)
		return read_storage_msr(find_record_register(brs->records, BRS_DEPTH, msr), value);
	*value = brs->config & ~select_bits_if(brs->triggered && is_injected(cpu, &hidden_offset),
					       DBG_EXTN_CFG_MSROFF | DBG_EXTN_CFG_VB);
	return HANDLED;
}

static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct brs *brs = self;
	u64 *storage = find_record_register(brs->records, BRS_DEPTH, msr);

	if (msr == MSR_AMD_DBG_EXTN_CFG) {
		write_config(cpu, brs, value);
		return HANDLED;
	}
	if (storage && msr % 2 && is_injected(cpu, &loses_poison))
		return HANDLED;
	return write_storage_msr(storage, value);
}

static bool is_supported(struct cpu *cpu)
{
	return cpu->vendor == VENDOR_AMD &&
	       (get_guest_cpuid(cpu, CPUID_AMD_CAPACITY, 0).ebx & AMD_CAPACITY_EBX_BRS);
}

static void reset_unit(G_GNUC_UNUSED struct cpu *cpu, void *self)
{
	struct brs *brs = self;

	brs->config = DBG_EXTN_CFG_BRS_ONES;
}

UNIT(amd_brs, .size = sizeof(struct brs), .applies = is_supported, .reset = reset_unit, .rdmsr = read_msr,
     .wrmsr = write_msr, .branch = on_branch, .overflow = on_overflow);

REQUIRE_FOR_FILE(is_supported(cpu), "AMD Branch Sampling");
