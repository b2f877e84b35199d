/*
 * Models the IBS op engine. It counts cycles or dispatched ops, tags one op, and reports a sample if that op
 * retires.
 */
#include "model/amd/cc6.h"
#include "model/amd/events.h"
#include "model/amd/ibs_op_sample.h"
#include "model/seed.h"

#define DISPATCH_WIDTH	    4
#define WRONG_PATH_OPS	    4	/* ops dispatched after each misprediction */
#define MICROCODE_OPS	    600 /* ops added by the hazard ibs-slow-microcode */
#define FLUSH_ODDS	    8	/* at most one tagged op in 8 is flushed */
#define SKIPPED_PERIOD_ODDS 4	/* under errata 336 and 580 */
#define MILD_BIAS_ODDS	    8
#define RANDOM_COUNTS	    (FIELD_GET(IBS_OP_CUR_CNT_RAND, IBS_OP_CUR_CNT_RAND) + 1)

ERRATUM(420, "zen3", "clearing En before MaxCnt leaves an IBS interrupt that cannot be cleared, as on K10",
	FAMILY_10H);
ERRATUM(336, "zen3", "the IBS op engine skips periods and tags some instructions less often, as on K10",
	BARCELONA);
ERRATUM(580, "zen3", "the IBS op engine tags unevenly, and skips periods in cycle mode, as on Bobcat",
	BOBCAT);
ERRATUM_WITHOUT_FAULT(1348, MILAN);

HAZARD(slow_microcode, "ibs-slow-microcode", "zen3",
       "the write that arms IBS op is followed by 600 ops of microcode, whose samples have no valid RIP");

FAULT(no_extension, "ibs-op-no-extension", "zen3", "the op engine ignores bit 20 of its period");
FAULT(early, "ibs-op-early", "zen3", "in op mode the engine tags after seven eighths of its period");
FAULT(slow_cycles, "ibs-op-slow-cycles", "zen3", "in cycle mode the op engine counts every other cycle");
FAULT(cycles_only, "ibs-op-cycles-only", "zen3", "the op engine counts cycles regardless of CntCtl");
FAULT(not_random, "ibs-op-not-random", "zen3", "the op counter restarts from 0, not from a random count");
FAULT(no_start_count, "ibs-op-no-start-count", "zen3",
      "the op engine ignores the count that software starts it from");
FAULT(tag_skids, "ibs-op-slides", "zen3", "every other tag skids to the op after the next branch");
FAULT(skips_branches, "ibs-op-shuns-branches", "zen3",
      "three tags in four skid from a branch to the op after it");
FAULT(skips_stores, "ibs-op-shuns-stores", "zen3", "a tag skids from a store to the op after it");
FAULT(stuck_bit, "ibs-op-control-bit", "zen3", "IBS_OP_CTL does not keep bit 23");
FAULT(ignores_user, "ibs-op-blind-to-user", "zen3", "ops tagged in ring 3 give no sample");
FAULT(overwrites, "ibs-op-overwrites", "zen3",
      "the op engine keeps counting while Val is set, and overwrites its sample");
FAULT(unstoppable, "ibs-op-unstoppable", "zen3", "clearing En does not stop the op engine");
FAULT(stopped_by_pmi, "ibs-op-stopped-by-pmi", "zen3",
      "one counter interrupt in 20 stalls the op engine until it is armed again");
FAULT(missing_target, "ibs-op-missing-target", "zen3", "the advertised branch target MSR raises #GP");
FAULT(leaky_l3, "ibs-op-l3-filter-leaks", "zen4",
      "L3MissOnly passes one in 50 of the ops that do not miss the L3");
FAULT(no_threshold, "ibs-op-latency-threshold", "zen5",
      "the load latency filter always uses the lowest threshold");

struct ibs_op {
	u32 caps;
	u64 control; /* IBS_OP_CTL without IbsOpCurCnt */
	u64 ops_at_start, misses_at_start;
	struct ibs_counter counter;
	struct event_timer tag; /* armed while a tagged op is in flight */
	bool skidding;
	bool has_mild_bias;	 /* One tag in MILD_BIAS_ODDS moves from a branch to the next op. */
	bool restarts_from_zero; /* A sample does not randomize the count. */
	bool in_microcode;	 /* the tagged op belongs to the arming WRMSR */
	bool stuck;		 /* IbsOpVal cannot be cleared (erratum 420) */
	struct op_sample sample;
};

static u64 get_period(u64 control)
{
	return FIELD_GET(IBS_OP_MAX_CNT, control) * IBS_PERIOD_STEP | (control & IBS_OP_MAX_CNT_EXT);
}

static void stop_counting(struct cpu *cpu, struct ibs_op *op)
{
	ibs_counter_stop(cpu, &op->counter);
	event_timer_cancel(cpu, &op->tag);
}

static void start_counting(struct cpu *cpu, struct ibs_op *op)
{
	const bool counts_ops = (op->control & IBS_OP_CNT_CTL) && !is_injected(cpu, &cycles_only);
	u64 period = get_period(op->control);

	if (!period || !ibs_can_count(cpu) || !(op->control & IBS_OP_EN) ||
	    ((op->control & IBS_OP_VAL) && !is_injected(cpu, &overwrites)))
		return;
	if (is_injected(cpu, &no_extension))
		period &= ~BIT(20);
	if (counts_ops && is_injected(cpu, &early))
		period -= period / 8;
	if (!counts_ops && is_injected(cpu, &slow_cycles))
		period *= 2;

	op->ops_at_start = events_get_total(cpu, EVS(OPS));
	op->misses_at_start = events_get_total(cpu, EVS_MISSED);
	op->counter.timer.events = counts_ops ? EVS(OPS) : EVS(CYCLES);
	ibs_counter_start(cpu, &op->counter, get_period(op->control),
			  period > op->counter.count ? period - op->counter.count : 1);
}

static void restart_counting(struct cpu *cpu, struct ibs_op *op)
{
	op->counter.count =
		is_injected(cpu, &not_random) || (op->restarts_from_zero && (op->control & IBS_OP_VAL))
			? 0
			: get_random(cpu, RANDOM_COUNTS);
	start_counting(cpu, op);
}

/* Under errata 336 and 580, the counter may roll over without tagging an op. */
static bool should_skip_period(struct cpu *cpu, const struct ibs_op *op)
{
	return (has_erratum(cpu, &erratum_336) ||
		(has_erratum(cpu, &erratum_580) && !(op->control & IBS_OP_CNT_CTL))) &&
	       is_one_in(cpu, SKIPPED_PERIOD_ODDS);
}

/* Errata 336 and 580 do not specify their bias. Here, it favours the op that follows a branch. */
static bool should_bias_tag(struct cpu *cpu)
{
	return (has_erratum(cpu, &erratum_336) || has_erratum(cpu, &erratum_580)) && is_one_in(cpu, 2);
}

static void tag_op(struct cpu *cpu, void *self, G_GNUC_UNUSED const struct retired *last)
{
	struct ibs_op *op = self;

	if (should_skip_period(cpu, op)) {
		op->counter.count = 0;
		start_counting(cpu, op);
		return;
	}
	op->counter.count = get_period(op->control);
	op->skidding = should_inject_fault(cpu, &tag_skids, 2) || should_bias_tag(cpu);
	event_timer_set(cpu, &op->tag,
			op->control & IBS_OP_CNT_CTL ? 1 : get_random_between(cpu, 1, DISPATCH_WIDTH));
}

/*
 * QEMU does not execute speculatively, so a tagged op is flushed with a probability estimated from the number
 * of mispredictions in the period.
 */
static bool was_flushed(struct cpu *cpu, const struct ibs_op *op)
{
	const u64 ops = events_get_total(cpu, EVS(OPS)) - op->ops_at_start;
	const u64 wrong_path = (events_get_total(cpu, EVS_MISSED) - op->misses_at_start) * WRONG_PATH_OPS;

	return get_random(cpu, ops + 1) < min_u64(wrong_path, ops / FLUSH_ODDS);
}

static bool is_accepted_by_filters(struct cpu *cpu, const struct ibs_op *op, const struct access *data)
{
	const u64 threshold =
		is_injected(cpu, &no_threshold) ? 0 : FIELD_GET(IBS_OP_LD_LAT_THRSH, op->control);
	const bool is_eligible = data->load || get_seeded_choice("L3MissOnly keeps stores", 2);
	const bool missed_l3 = data->size && is_eligible && data->cache == LEVEL_MEMORY;

	if ((op->control & IBS_OP_L3_MISS_ONLY) && !missed_l3 && !should_inject_fault(cpu, &leaky_l3, 50))
		return false;
	return !(op->control & IBS_OP_LD_LAT_EN) ||
	       (data->size && data->load && data->latency > (threshold + 1) * IBS_LD_LAT_STEP);
}

static bool should_skip_op(struct cpu *cpu, const struct ibs_op *op, const struct retired *retired)
{
	if (op->has_mild_bias && retired->is_branch && is_one_in(cpu, MILD_BIAS_ODDS))
		return true;
	return (retired->is_branch && is_injected(cpu, &skips_branches) && !is_one_in(cpu, 4)) ||
	       (retired->data.size && retired->data.store && is_injected(cpu, &skips_stores));
}

static void retire_tagged_op(struct cpu *cpu, void *self, const struct retired *retired)
{
	struct ibs_op *op = self;

	if (!retired || op->skidding || should_skip_op(cpu, op, retired)) {
		op->skidding = op->skidding && !(retired && retired->is_branch);
		event_timer_set(cpu, &op->tag, 1);
		return;
	}
	/* Under erratum 1348, the second thread of a core does not count half of its tagged ops. */
	if (!(cpu->sibling && cpu->apic_id % 2 && has_erratum(cpu, &erratum_1348) && is_one_in(cpu, 2)))
		events_add(cpu, EV_OP_TAGGED, 1);
	if (!was_flushed(cpu, op) && !(retired->ring == RING_USER && is_injected(cpu, &ignores_user))) {
		events_add(cpu, EV_TAGGED_OP_RETIRED, 1);
		if (is_accepted_by_filters(cpu, op, &retired->data)) {
			ibs_fill_op_sample(cpu, op->caps, retired, &op->sample);
			op->sample.data |=
				select_bits_if(op->in_microcode, IBS_OP_MICROCODE | IBS_OP_RIP_INVALID);
			op->control |= IBS_OP_VAL;
			ibs_raise_interrupt(cpu);
		}
	}
	op->in_microcode = false;
	restart_counting(cpu, op);
}

static u64 get_valid_control_bits(u32 caps)
{
	return IBS_OP_MAX_CNT | IBS_OP_EN | IBS_OP_VAL | (IBS_OP_CUR_CNT & ~IBS_OP_CUR_CNT_EXT) |
	       select_bits_if(caps & IBS_CAP_OP_CNT, IBS_OP_CNT_CTL) |
	       select_bits_if(caps & IBS_CAP_OP_CNT_EXT, IBS_OP_MAX_CNT_EXT | IBS_OP_CUR_CNT_EXT) |
	       select_bits_if(caps & IBS_CAP_ZEN4, IBS_OP_L3_MISS_ONLY) |
	       select_bits_if(caps & IBS_CAP_LD_LAT, IBS_OP_LD_LAT_EN | IBS_OP_LD_LAT_THRSH);
}

static void validate_control(const struct cpu *cpu, u64 control)
{
	const u64 period = get_period(control);

	if (!period || (control & (IBS_OP_EN | IBS_OP_VAL)) != IBS_OP_EN)
		return;
	if (period < IBS_OP_MIN_PERIOD)
		report_misuse(cpu, "IBS op armed with a period below %#x", IBS_OP_MIN_PERIOD);
	else if (FIELD_GET(IBS_OP_CUR_CNT, control) > period)
		report_misuse(cpu, "IBS op armed with a count above its period");
	if ((control & IBS_OP_LD_LAT_EN) && !(control & IBS_OP_L3_MISS_ONLY))
		report_misuse(cpu, "IBS op armed with LdLatEn but without L3MissOnly");
}

/*
 * An op tagged just before IbsOpEn is cleared still raises an interrupt. IbsOpVal is set in half of the
 * cases.
 */
static void complete_late_sample(struct cpu *cpu, struct ibs_op *op)
{
	if (is_one_in(cpu, 2))
		event_timer_set(cpu, &op->tag, 1);
	else
		ibs_raise_interrupt(cpu);
}

static void run_slow_microcode(struct ibs_op *op)
{
	const u64 period = get_period(op->control);

	op->counter.count = min_u64(op->counter.count + MICROCODE_OPS, period);
	op->in_microcode = op->counter.count == period;
}

static void write_control(struct cpu *cpu, struct ibs_op *op, u64 value)
{
	const bool in_flight = op->tag.armed || ibs_is_tag_in_flight(cpu, &op->counter);
	const bool was_enabled = op->control & IBS_OP_EN;

	value = mask_reserved_bits(cpu, "IBS_OP_CTL", value, get_valid_control_bits(op->caps));
	validate_control(cpu, value);
	if (was_enabled && !(value & IBS_OP_EN) && is_injected(cpu, &unstoppable))
		value = op->control & ~IBS_OP_VAL;
	if (op->counter.timer.armed && !(value & IBS_OP_EN)) {
		ibs_on_stop(cpu);
		op->stuck |= has_erratum(cpu, &erratum_420);
	}
	stop_counting(cpu, op);
	op->control = value & ~IBS_OP_CUR_CNT & ~select_bits_if(is_injected(cpu, &stuck_bit), BIT(23));
	op->counter.count = (op->caps & IBS_CAP_RDWR_OP_CNT) && !is_injected(cpu, &no_start_count)
				    ? FIELD_GET(IBS_OP_CUR_CNT, value)
				    : 0;
	if (was_enabled && in_flight && !(value & IBS_OP_EN))
		complete_late_sample(cpu, op);
	if (op->stuck) {
		op->control |= IBS_OP_VAL;
		ibs_raise_interrupt(cpu);
	}
	if ((value & IBS_OP_EN) && is_injected(cpu, &slow_microcode) && (op->caps & IBS_CAP_RIP_INVALID))
		run_slow_microcode(op);
	set_watch_flags(cpu, op, (value & IBS_OP_EN) || op->tag.armed ? WATCH_MEMORY : 0);
	start_counting(cpu, op);
}

static u64 *find_register(const struct cpu *cpu, struct ibs_op *op, u32 msr)
{
	switch (msr) {
	case MSR_IBS_OP_RIP:
		return &op->sample.rip;
	case MSR_IBS_OP_DATA:
		return &op->sample.data;
	case MSR_IBS_OP_DATA2:
		return &op->sample.data2;
	case MSR_IBS_OP_DATA3:
		return &op->sample.data3;
	case MSR_IBS_OP_DATA4:
		return op->caps & IBS_CAP_OP_DATA4 ? &op->sample.data4 : NULL;
	case MSR_IBS_DC_LIN_ADDR:
		return &op->sample.linear_address;
	case MSR_IBS_DC_PHYS_ADDR:
		return &op->sample.physical_address;
	case MSR_IBS_BR_TARGET:
		return (op->caps & IBS_CAP_BRN_TRGT) && !is_injected(cpu, &missing_target)
			       ? &op->sample.branch_target
			       : NULL;
	default:
		return NULL;
	}
}

static enum access_result read_msr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	struct ibs_op *op = self;

	if (msr != MSR_IBS_OP_CTL)
		return read_storage_msr(find_register(cpu, op, msr), value);
	*value =
		op->control | select_bits_if(op->caps & IBS_CAP_RDWR_OP_CNT,
					     FIELD_PREP(IBS_OP_CUR_CNT, ibs_counter_read(cpu, &op->counter)));
	return HANDLED;
}

static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	if (msr != MSR_IBS_OP_CTL)
		return write_storage_msr(find_register(cpu, self, msr), value);
	write_control(cpu, self, value);
	return HANDLED;
}

static void stall_on_pmi(struct cpu *cpu, void *self)
{
	if (should_inject_fault(cpu, &stopped_by_pmi, 20))
		stop_counting(cpu, self);
}

/* Erratum 1215: the CC6 entry microcode is sampled after it has saved IbsOpVal, and restores the bit as 0. */
static void on_halt(struct cpu *cpu, void *self, G_GNUC_UNUSED enum halt_kind kind, G_GNUC_UNUSED u32 hint)
{
	struct ibs_op *op = self;

	if (op->counter.timer.armed && erratum_triggers_in_cc6(cpu, &erratum_1215)) {
		ibs_raise_interrupt(cpu);
		restart_counting(cpu, op);
	}
}

static void on_wake(struct cpu *cpu, void *self, G_GNUC_UNUSED u64 halted_ticks)
{
	struct ibs_op *op = self;

	if (!(op->control & IBS_OP_EN) || !ibs_loses_sample_in_halt(cpu))
		return;
	for (u32 msr = MSR_IBS_OP_RIP; msr <= MSR_IBS_BR_TARGET; msr++)
		write_storage_msr(find_register(cpu, op, msr), get_random(cpu, UINT32_MAX));
}

void ibs_op_on_fetch_sample(struct cpu *cpu)
{
	struct ibs_op *op = has_erratum(cpu, &erratum_718) ? unit_get_state(cpu, "amd_ibs_op") : NULL;

	if (op)
		op->sample.data2 = get_random(cpu, FIELD_GET(IBS_DATA_SRC_LO, IBS_DATA_SRC_LO) + 1);
}

static bool is_supported(struct cpu *cpu)
{
	return ibs_get_caps(cpu) & IBS_CAP_OP;
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct ibs_op *op = self;

	op->caps = ibs_get_caps(cpu);
	op->has_mild_bias = get_seeded_variant("IBS tags branches less often", 2);
	/* The PPRs of families 17h to 1Ah promise a random count after each sample, but the APM does not. */
	op->restarts_from_zero = (!is_bare_zen(cpu) || cpu->family > FAMILY_ZEN5) &&
				 (op->caps & IBS_CAP_RDWR_OP_CNT) &&
				 get_seeded_variant("IBS op count restarts from 0", 2);
	op->counter.timer = (struct event_timer){ .rings = RING_ANY, .fire = tag_op, .context = op };
	op->tag = (struct event_timer){
		.events = EVS(OPS), .rings = RING_ANY, .fire = retire_tagged_op, .context = op
	};
}

UNIT(amd_ibs_op, .size = sizeof(struct ibs_op), .applies = is_supported, .reset = reset_unit,
     .rdmsr = read_msr, .wrmsr = write_msr, .pmi = stall_on_pmi, .halt = on_halt, .wake = on_wake);

REQUIRE_FOR_FILE(is_supported(cpu), "AMD IBS op sampling");
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_ZEN4, "IBS's L3MissOnly filter", &leaky_l3);
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_LD_LAT, "IBS's load latency filter", &no_threshold);
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_OP_CNT, "IBS's CntCtl bit", &early, &cycles_only);
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_OP_CNT_EXT, "IBS's extended op period", &no_extension, &stuck_bit);
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_RDWR_OP_CNT, "a writable IBS op count", &no_start_count);
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_BRN_TRGT, "IBS's branch target MSR", &missing_target);
REQUIRE(ibs_get_caps(cpu) & IBS_CAP_RIP_INVALID, "IBS's RipInvalid bit", &slow_microcode);
