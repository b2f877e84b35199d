/*
 * Models the IBS fetch engine. It counts completed fetches, then samples the next fetch, whether that fetch
 * completes or aborts.
 */
#include "model/amd/cc6.h"
#include "model/amd/ibs.h"
#include "model/seed.h"

#define RESULT_BITS                                                                                   \
	(IBS_FETCH_LAT | IBS_FETCH_COMP | IBS_FETCH_IC_MISS | IBS_FETCH_PHY_ADDR_VALID |              \
	 IBS_FETCH_L1_TLB_PG_SZ | IBS_FETCH_L1_TLB_MISS | IBS_FETCH_L2_TLB_MISS | IBS_FETCH_L2_MISS | \
	 IBS_FETCH_OC_MISS | IBS_FETCH_L3_MISS)
#define ZEN4_BITS (IBS_FETCH_L3_MISS_ONLY | IBS_FETCH_OC_MISS | IBS_FETCH_L3_MISS)

#define MAX_LINES_AHEAD	      4 /* cache lines from the last fetch to an aborted one */
#define MIN_HIT_CYCLES	      4
#define MAX_HIT_CYCLES	      12
#define OP_CACHE_MISS_ODDS    32
#define ZERO_PREDICTION_ODDS  4
#define WRONG_IC_MISS_ODDS    3	   /* under erratum 1238 */
#define WRONG_ADDRESS_ODDS    1000 /* under erratum 718 */
#define RANDOM_RESTART_COUNTS 128

ERRATUM_WITHOUT_FAULT(694, BULLDOZER);
ERRATUM(719, "zen3", "the IBS fetch engine ignores the count that software starts it from, as on Bulldozer",
	BULLDOZER);
ERRATUM(1197, "zen4", "leaving CC6 makes IBS fetch samples of address 0, as on Zen 3", MILAN);
ERRATUM(1238, "zen4", "IBS fetch samples report cache hits as misses, as on Zen 3", MILAN);
ERRATUM(1347, "zen4", "IBS fetch samples use another encoding of page sizes, as on Zen 3", MILAN);

FAULT(slow, "ibs-fetch-slow", "zen3", "the fetch engine counts one fetch in eight");
FAULT(wide_random, "ibs-fetch-wide-random", "zen3",
      "RandEn randomises the whole fetch count, not its low four bits");
FAULT(address_bit, "ibs-fetch-address-bit", "zen3",
      "bit 21 of a completed fetch's linear address flips in one sample in 4");
FAULT(physical_bit, "ibs-fetch-physical-bit", "zen3",
      "bit 12 of the physical fetch address flips in one sample in 20");
FAULT(physical_offset, "ibs-fetch-physical-offset", "zen3",
      "bit 8 of the physical fetch address is inverted");
FAULT(no_tlb_miss, "ibs-fetch-no-tlb-miss", "zen3", "fetch samples never flag a miss of the L1 TLB");
FAULT(never_complete, "ibs-fetch-never-complete", "zen3", "fetch samples never have Comp set");
FAULT(wrong_page, "ibs-fetch-page-size", "zen3", "fetch samples report 2 MiB pages as 1 GiB pages");
FAULT(overwrites, "ibs-fetch-overwrites", "zen3",
      "the fetch engine keeps counting while Val is set, and overwrites its sample");
FAULT(stopped_by_op, "ibs-fetch-stopped-by-op", "zen3",
      "one write of IBS_OP_CTL in 20 stalls the fetch engine until it is armed again");
FAULT(leaky_l3, "ibs-fetch-l3-filter-leaks", "zen4",
      "L3MissOnly passes one in 50 of the fetches that do not miss the L3");
FAULT(blocking_l3, "ibs-fetch-l3-filter-blocks", "zen4", "L3MissOnly discards every fetch");
FAULT(missing_extension, "ibs-fetch-missing-extension", "zen3", "the advertised IC_IBS_EXTD_CTL raises #GP");

/* The seed selects one of these values as N: one tagged fetch in N is on a mispredicted path. */
static const u64 abort_odds[] = { 8, 32, 1024 };

struct ibs_fetch {
	u32 caps;
	u64 control; /* IBS_FETCH_CTL without IbsFetchCnt */
	struct ibs_counter counter;
	u64 linear_address, physical_address, extended_control;
};

static u64 get_period(u64 control)
{
	return FIELD_GET(IBS_FETCH_MAX_CNT, control) * IBS_PERIOD_STEP;
}

static u64 get_count(u64 control)
{
	return FIELD_GET(IBS_FETCH_CNT, control) * IBS_PERIOD_STEP;
}

static u64 get_abort_odds(void)
{
	return abort_odds[get_seeded_choice("aborted fetches", ARRAY_SIZE(abort_odds))];
}

static void start_counting(struct cpu *cpu, struct ibs_fetch *fetch, u64 count)
{
	const u64 period = get_period(fetch->control);

	fetch->counter.count = count;
	if (!period || !ibs_can_count(cpu) || !(fetch->control & IBS_FETCH_EN) ||
	    ((fetch->control & IBS_FETCH_VAL) && !is_injected(cpu, &overwrites)))
		return;
	u64 fetches = period - min_u64(count, period);

	/* The APM has the engine count attempted fetches, and the PPRs completed ones. */
	if (get_seeded_variant("IBS counts aborted fetches", 2))
		fetches -= fetches / get_abort_odds();
	ibs_counter_start(cpu, &fetch->counter, period, fetches * (is_injected(cpu, &slow) ? 8 : 1) + 1);
}

static u64 encode_page_size(const struct cpu *cpu, const struct access *access)
{
	static const enum ibs_page_size_1347 erratum_1347_encodings[] = {
		[IBS_PAGE_4K] = IBS_1347_PAGE_4K,
		[IBS_PAGE_2M] = IBS_1347_PAGE_2M,
		[IBS_PAGE_1G] = IBS_1347_PAGE_1G,
	};
	enum ibs_page_size page = ibs_get_page_size(access);

	if (page == IBS_PAGE_2M && is_injected(cpu, &wrong_page))
		page = IBS_PAGE_1G;
	return has_erratum(cpu, &erratum_1347) ? (u64)erratum_1347_encodings[page] : (u64)page;
}

static u64 sample_completed_fetch(struct cpu *cpu, struct ibs_fetch *fetch, const struct access *access)
{
	const bool missed = access->cache != LEVEL_L1;
	const bool false_ic_miss = has_erratum(cpu, &erratum_1238) && is_one_in(cpu, WRONG_IC_MISS_ODDS);
	const u64 latency = get_random_between(cpu, MIN_HIT_CYCLES, MAX_HIT_CYCLES) + access->latency +
			    access->tlb_latency;
	const u64 zen4_results =
		select_bits_if(missed || is_one_in(cpu, OP_CACHE_MISS_ODDS), IBS_FETCH_OC_MISS) |
		select_bits_if(access->cache == LEVEL_MEMORY, IBS_FETCH_L3_MISS);

	fetch->linear_address =
		access->address ^ select_bits_if(should_inject_fault(cpu, &address_bit, 4), BIT(21));
	fetch->physical_address = access->physical ^
				  select_bits_if(should_inject_fault(cpu, &physical_bit, 20), BIT(12)) ^
				  select_bits_if(is_injected(cpu, &physical_offset), BIT(8));
	if (has_erratum(cpu, &erratum_718) && is_one_in(cpu, WRONG_ADDRESS_ODDS))
		fetch->linear_address += get_random_between(cpu, 1, MAX_LINES_AHEAD) * LINE_BYTES;
	fetch->extended_control = saturate_field(IBS_ITLB_REFILL_LAT, access->tlb_latency);
	return select_bits_if(!is_injected(cpu, &never_complete), IBS_FETCH_COMP) |
	       saturate_field(IBS_FETCH_LAT, latency) | IBS_FETCH_PHY_ADDR_VALID |
	       FIELD_PREP(IBS_FETCH_L1_TLB_PG_SZ, encode_page_size(cpu, access)) |
	       select_bits_if(access->tlb != LEVEL_L1 && !is_injected(cpu, &no_tlb_miss),
			      IBS_FETCH_L1_TLB_MISS) |
	       select_bits_if(access->tlb == LEVEL_MEMORY, IBS_FETCH_L2_TLB_MISS) |
	       select_bits_if(missed || false_ic_miss, IBS_FETCH_IC_MISS) |
	       select_bits_if(access->cache > LEVEL_L2, IBS_FETCH_L2_MISS) |
	       select_bits_if(fetch->caps & IBS_CAP_ZEN4, zen4_results);
}

/*
 * Returns the IBS_FETCH_CTL result bits of a fetch beyond a branch that was redirected before its address was
 * translated.
 */
static u64 sample_aborted_fetch(struct cpu *cpu, struct ibs_fetch *fetch, const struct access *access)
{
	fetch->linear_address =
		(access->address / LINE_BYTES + get_random_between(cpu, 1, MAX_LINES_AHEAD)) * LINE_BYTES;
	fetch->extended_control = 0;
	return FIELD_PREP(IBS_FETCH_LAT, get_random_between(cpu, 1, MIN_HIT_CYCLES));
}

static void report_sample(struct cpu *cpu, struct ibs_fetch *fetch, u64 results)
{
	ibs_counter_stop(cpu, &fetch->counter);
	fetch->control = (fetch->control & ~RESULT_BITS) | results | IBS_FETCH_VAL;
	fetch->counter.count = get_period(fetch->control);
	ibs_raise_interrupt(cpu);
	ibs_op_on_fetch_sample(cpu);
	if (is_injected(cpu, &overwrites))
		start_counting(cpu, fetch, 0);
}

static bool is_dropped(struct cpu *cpu, const struct ibs_fetch *fetch, const struct retired *retired,
		       bool aborted)
{
	const bool missed_l3 =
		!aborted && retired->fetch.cache == LEVEL_MEMORY && !is_injected(cpu, &blocking_l3);

	return (fetch->control & IBS_FETCH_L3_MISS_ONLY) && !missed_l3 &&
	       !should_inject_fault(cpu, &leaky_l3, 50);
}

static void finish_tagged_fetch(struct cpu *cpu, void *self, const struct retired *retired)
{
	struct ibs_fetch *fetch = self;
	const bool aborted = is_one_in(cpu, get_abort_odds());

	/* Under erratum 694, half of the tags move from a fetch that ends in a branch to the next fetch. */
	if (!retired || (retired->is_branch && has_erratum(cpu, &erratum_694) && is_one_in(cpu, 2)))
		event_timer_set(cpu, &fetch->counter.timer, 1);
	else if (is_dropped(cpu, fetch, retired, aborted))
		start_counting(cpu, fetch,
			       fetch->control & IBS_FETCH_RAND_EN ? get_random(cpu, RANDOM_RESTART_COUNTS)
								  : 0);
	else if (aborted)
		report_sample(cpu, fetch, sample_aborted_fetch(cpu, fetch, &retired->fetch));
	else
		report_sample(cpu, fetch, sample_completed_fetch(cpu, fetch, &retired->fetch));
}

static u64 get_initial_count(struct cpu *cpu, u64 control)
{
	if (has_erratum(cpu, &erratum_719))
		control &= ~IBS_FETCH_CNT;
	if (!(control & IBS_FETCH_RAND_EN))
		return get_count(control);
	return get_count(control) +
	       get_random(cpu, is_injected(cpu, &wide_random) ? get_period(control) + 1 : IBS_PERIOD_STEP);
}

/* Families 16h to 18h load a new count only when IbsFetchEn changes from 0 to 1. */
static bool is_count_kept_while_enabled(const struct cpu *cpu)
{
	return cpu->family >= 0x16 && cpu->family <= 0x18;
}

static void write_control(struct cpu *cpu, struct ibs_fetch *fetch, u64 value)
{
	const u64 valid_bits = BITS(find_last_bit(IBS_FETCH_L2_MISS), 0) |
			       select_bits_if(fetch->caps & IBS_CAP_ZEN4, ZEN4_BITS);
	const bool in_flight = ibs_is_tag_in_flight(cpu, &fetch->counter);
	const bool stays_enabled = fetch->control & value & IBS_FETCH_EN;

	value = mask_reserved_bits(cpu, "IBS_FETCH_CTL", value, valid_bits);
	if ((value & IBS_FETCH_EN) && get_period(value) && get_count(value) > get_period(value))
		report_misuse(cpu, "IBS fetch armed with a count above its period");
	ibs_counter_stop(cpu, &fetch->counter);
	fetch->control = value & ~IBS_FETCH_CNT;
	if (in_flight && !(value & IBS_FETCH_EN))
		ibs_raise_interrupt(cpu);
	set_watch_flags(cpu, fetch, value & IBS_FETCH_EN ? WATCH_MEMORY : 0);
	start_counting(cpu, fetch,
		       stays_enabled && is_count_kept_while_enabled(cpu) ? fetch->counter.count
									 : get_initial_count(cpu, value));
}

static u64 *find_register(const struct cpu *cpu, struct ibs_fetch *fetch, u32 msr)
{
	switch (msr) {
	case MSR_IBS_FETCH_LIN_ADDR:
		return &fetch->linear_address;
	case MSR_IBS_FETCH_PHYS_ADDR:
		return &fetch->physical_address;
	case MSR_IBS_FETCH_EXTD_CTL:
		return (fetch->caps & IBS_CAP_FETCH_CTL_EXTD) && !is_injected(cpu, &missing_extension)
			       ? &fetch->extended_control
			       : NULL;
	default:
		return NULL;
	}
}

static enum access_result read_msr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	struct ibs_fetch *fetch = self;

	if (msr != MSR_IBS_FETCH_CTL)
		return read_storage_msr(find_register(cpu, fetch, msr), value);
	*value = fetch->control |
		 FIELD_PREP(IBS_FETCH_CNT, ibs_counter_read(cpu, &fetch->counter) / IBS_PERIOD_STEP);
	return HANDLED;
}

static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct ibs_fetch *fetch = self;

	if (msr == MSR_IBS_OP_CTL && should_inject_fault(cpu, &stopped_by_op, 20))
		ibs_counter_stop(cpu, &fetch->counter);
	/* The APM documents both addresses as read-only, and the PPRs as writable. */
	if ((msr == MSR_IBS_FETCH_LIN_ADDR || msr == MSR_IBS_FETCH_PHYS_ADDR) &&
	    get_seeded_variant("fetch addresses are read-only", 2))
		return HANDLED;
	if (msr != MSR_IBS_FETCH_CTL)
		return write_storage_msr(find_register(cpu, fetch, msr), value);
	write_control(cpu, fetch, value);
	return HANDLED;
}

/* Erratum 1215: entering CC6 raises an IBS interrupt without a valid sample. */
static void on_halt(struct cpu *cpu, void *self, G_GNUC_UNUSED enum halt_kind kind, G_GNUC_UNUSED u32 hint)
{
	struct ibs_fetch *fetch = self;

	if (fetch->counter.timer.armed && erratum_triggers_in_cc6(cpu, &erratum_1215)) {
		ibs_raise_interrupt(cpu);
		start_counting(cpu, fetch, 0);
	}
}

/*
 * With erratum 1197, a sample taken on entry to CC6 has linear address 0. An unaffected core also loses its
 * predictor state in CC6, and may then sample an aborted fetch of a return predicted to address 0.
 */
static void on_wake(struct cpu *cpu, void *self, G_GNUC_UNUSED u64 halted_ticks)
{
	struct ibs_fetch *fetch = self;

	if ((fetch->control & IBS_FETCH_EN) && ibs_loses_sample_in_halt(cpu)) {
		fetch->control ^= get_random(cpu, UINT64_MAX) & RESULT_BITS & ~ZEN4_BITS;
		fetch->linear_address = get_random(cpu, UINT32_MAX);
		fetch->physical_address = get_random(cpu, UINT32_MAX);
	}
	if (fetch->counter.timer.armed && erratum_triggers_in_cc6(cpu, &erratum_1197)) {
		fetch->linear_address = 0;
		report_sample(cpu, fetch, IBS_FETCH_COMP);
	} else if (fetch->counter.timer.armed && has_reached_cc6(cpu) &&
		   get_seeded_choice("predictors wake as zeros", 2) && is_one_in(cpu, ZERO_PREDICTION_ODDS)) {
		fetch->linear_address = 0;
		report_sample(cpu, fetch, 0);
	}
}

static bool is_supported(struct cpu *cpu)
{
	return ibs_get_caps(cpu) & IBS_CAP_FETCH;
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct ibs_fetch *fetch = self;

	fetch->caps = ibs_get_caps(cpu);
	fetch->counter.timer = (struct event_timer){
		.events = EVS(FETCHES), .rings = RING_ANY, .fire = finish_tagged_fetch, .context = fetch
	};
}

/* This unit runs before amd_ibs_op so that it receives writes to IBS_OP_CTL. */
UNIT(amd_ibs_fetch, .size = sizeof(struct ibs_fetch), .order = -1, .applies = is_supported,
     .reset = reset_unit, .rdmsr = read_msr, .wrmsr = write_msr, .halt = on_halt, .wake = on_wake);

REQUIRE_FOR_FILE(is_supported(cpu), "AMD IBS fetch sampling");
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_ZEN4, "IBS's L3MissOnly filter", &leaky_l3, &blocking_l3);
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_FETCH_CTL_EXTD, "the MSR IC_IBS_EXTD_CTL", &missing_extension);
REQUIRE(is_bare_zen(cpu), "the CC6 state of an AMD Zen CPU", &fault_1197);
