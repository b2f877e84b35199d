/*
 * Models the legacy and architectural LBR. Both use one ring buffer and differ in how MSRs map to its
 * entries.
 */
#include "model/intel/erratum.h"

FAULT(entry_stuck, "legacy-lbr-entry-stuck", "haswell", "entry 11 of the branch stack is never written");
FAULT(tos_ahead, "legacy-lbr-tos-ahead", "skylake", "LBR_TOS reads one past the newest entry");
FAULT(legacy_flag_lost, "legacy-lbr-mispredict-lost", "haswell", "the mispredict flag in FROM is never set");
FAULT(legacy_filter_crossed, "legacy-lbr-filter-crossed", "skylake",
      "the filter classifies indirect calls as indirect jumps");
FAULT(legacy_ring_leak, "legacy-lbr-ring-leak", "skylake", "LBR_SELECT does not filter ring 0 branches");
FAULT(freeze_ignored, "lbr-frz-ignored", "skylake", "branches are recorded while LBR_Frz is set");
FAULT(branch_dropped, "arch-lbr-drops-branch", "sapphirerapids", "one branch in 100 is not recorded");
FAULT(target_bit_lost, "arch-lbr-target-bit-lost", "alderlake", "bit 2 of entry 17's target reads as 0");
FAULT(type_wrong, "arch-lbr-type-wrong", "sapphirerapids",
      "an indirect call gets the type of a relative one");
FAULT(filter_leaks, "arch-lbr-filter-leaks", "sapphirerapids",
      "returns are recorded although LBR_CTL excludes them");
FAULT(depth_keeps, "arch-lbr-depth-keeps-entries", "sapphirerapids",
      "a write to LBR_DEPTH does not clear the entries");
FAULT(enable_dead, "arch-lbr-dead", "sapphirerapids",
      "the enable bit of LBR_CTL reads back but has no effect");
FAULT(read_clears, "lbr-read-clears", "icelake", "a read of an entry's target clears both of its addresses");
FAULT(no_pop, "lbr-call-stack-no-pop", "skylake", "in call-stack mode a return does not remove its call");

INJECTABLE_ERRATUM(skl186, "icelake",
		   "one stack in 5 that a PMI freezes repeats an entry at its top, as on Skylake",
		   MODELS(SKYLAKE, KABY_LAKE));
INTEL_ERRATUM(aaj18, MODELS(NEHALEM, WESTMERE, SANDY_BRIDGE, IVY_BRIDGE, HASWELL, BROADWELL));
INTEL_ERRATUM(bj32, MODELS(NEHALEM, WESTMERE, SANDY_BRIDGE, IVY_BRIDGE));
INTEL_ERRATUM(bj43, MODELS(NEHALEM, WESTMERE, SANDY_BRIDGE, IVY_BRIDGE));
INJECTABLE_ERRATUM(bj94, "icelake",
		   "one stack in 16 that a PMI freezes has a wrong source at its top, as on Sandy Bridge",
		   MODELS(SANDY_BRIDGE));
INJECTABLE_ERRATUM(hsd80, "icelake", "call-stack mode records a call to the next instruction, as on Haswell",
		   MODELS(HASWELL));

#define SKL186_ONE_IN	5 /* rate in profiles from real machines */
#define MAX_ENTRIES	64
#define LOGGED_COUNTERS 4
#define LOGGED_BITS	2
#define ADDRESS_BITS	48
#define SMRAM		0x7f000000
#define MWAIT_C_STATE	BITS(7, 4) /* target C-state minus 1 */

#define LBR_FROM_TSX_FLAGS (LBR_FROM_IN_TSX | LBR_FROM_ABORT)

static const struct branch_class {
	u64 select, ctl;
	enum lbr_type type;
} classes[] = {
	[EV_COND_TAKEN] = { LBR_SELECT_JCC, LBR_CTL_COND, LBR_TYPE_COND },
	[EV_JUMP] = { LBR_SELECT_JMP_NEAR_REL, LBR_CTL_NEAR_REL_JMP, LBR_TYPE_NEAR_REL_JMP },
	[EV_INDIRECT_JUMP] = { LBR_SELECT_JMP_NEAR_IND, LBR_CTL_NEAR_IND_JMP, LBR_TYPE_NEAR_IND_JMP },
	[EV_CALL] = { LBR_SELECT_CALL_NEAR_REL, LBR_CTL_NEAR_REL_CALL, LBR_TYPE_NEAR_REL_CALL },
	[EV_INDIRECT_CALL] = { LBR_SELECT_CALL_NEAR_IND, LBR_CTL_NEAR_IND_CALL, LBR_TYPE_NEAR_IND_CALL },
	[EV_RETURN] = { LBR_SELECT_RET_NEAR, LBR_CTL_NEAR_RET, LBR_TYPE_NEAR_RET },
	[EV_FAR... EV_EXCEPTION] = { LBR_SELECT_FAR_BRANCH, LBR_CTL_OTHER_BRANCH, LBR_TYPE_OTHER },
};

struct lbr {
	const struct intel_pmu_info *pmu_info;
	enum lbr_format format;
	unsigned depth, top;
	u64 control; /* LBR_SELECT or LBR_CTL */
	struct pebs_lbr entries[MAX_ENTRIES];

	/* These fields are derived from the control registers. */
	u64 kinds;
	u8 rings;
	bool recording, call_stack;
	bool inserts_counted; /* a counter counts LBR inserts, which are slow to report */
	u64 logged;	      /* mask of counters with LBR event logging */

	bool has_halted; /* No branch has been recorded since the last halt. */
	u64 last_cycles;
	u64 last_counts[LOGGED_COUNTERS];
};

static u64 get_supported_depths(struct cpu *cpu)
{
	return FIELD_GET(ARCH_LBR_EAX_DEPTHS, intel_get_cpuid(cpu, CPUID_ARCH_LBR, 0).eax);
}

static bool has_lbr(struct cpu *cpu)
{
	if (!has_intel_pmu(cpu))
		return false;
	return intel_get_pmu_info(cpu)->arch_lbr ? get_supported_depths(cpu)
						 : intel_get_pmu_info(cpu)->core->lbr_depth;
}

static unsigned get_entry_index(const struct lbr *lbr, unsigned age)
{
	return (lbr->top + lbr->depth - age) % lbr->depth;
}

struct pebs_lbr lbr_get_entry(const struct cpu *cpu, unsigned age)
{
	const struct lbr *lbr = unit_get_state(cpu, "intel_lbr");

	return lbr && age < lbr->depth ? lbr->entries[get_entry_index(lbr, age)] : (struct pebs_lbr){ 0 };
}

static void clear_entries(struct lbr *lbr)
{
	for (unsigned i = 0; i < MAX_ENTRIES; i++)
		lbr->entries[i] = (struct pebs_lbr){ 0 };
}

static bool decode_select(struct cpu *cpu, struct lbr *lbr)
{
	for (enum event kind = EV_COND_TAKEN; kind <= EV_EXCEPTION; kind++) {
		bool crossed = kind == EV_INDIRECT_CALL && is_injected(cpu, &legacy_filter_crossed);

		if (!(lbr->control & classes[crossed ? EV_INDIRECT_JUMP : kind].select))
			lbr->kinds |= BIT(kind);
	}
	if (!(lbr->control & LBR_SELECT_KERNEL) || is_injected(cpu, &legacy_ring_leak))
		lbr->rings |= RING_KERNEL;
	if (!(lbr->control & LBR_SELECT_USER))
		lbr->rings |= RING_USER;
	lbr->call_stack = lbr->control & LBR_SELECT_CALL_STACK;
	return intel_get_debugctl(cpu) & DEBUGCTL_LBR;
}

static bool decode_ctl(struct cpu *cpu, struct lbr *lbr)
{
	for (enum event kind = EV_COND_TAKEN; kind <= EV_EXCEPTION; kind++)
		if ((lbr->control & classes[kind].ctl) ||
		    (kind == EV_RETURN && is_injected(cpu, &filter_leaks)))
			lbr->kinds |= BIT(kind);
	lbr->rings =
		(lbr->control & LBR_CTL_OS ? RING_KERNEL : 0) | (lbr->control & LBR_CTL_USR ? RING_USER : 0);
	lbr->call_stack = lbr->control & LBR_CTL_CALL_STACK;
	for_each_bit(counter_index, lbr->pmu_info->counters & make_low_mask(LOGGED_COUNTERS))
		if (counter_get_config(cpu, counter_index)->select & EVTSEL_LBR_LOG)
			lbr->logged |= BIT(counter_index);
	return (lbr->control & LBR_CTL_EN) && !is_injected(cpu, &enable_dead);
}

static bool has_call_stack_filter(const struct lbr *lbr)
{
	if (lbr->pmu_info->arch_lbr)
		return (lbr->control & LBR_CTL_ALL_BRANCHES) ==
		       (LBR_CTL_NEAR_REL_CALL | LBR_CTL_NEAR_IND_CALL | LBR_CTL_NEAR_RET);
	return (lbr->control & LBR_SELECT_MASK & ~(LBR_SELECT_KERNEL | LBR_SELECT_USER)) ==
	       (LBR_SELECT_JCC | LBR_SELECT_JMP_NEAR_IND | LBR_SELECT_JMP_NEAR_REL | LBR_SELECT_FAR_BRANCH);
}

void lbr_on_controls_changed(struct cpu *cpu)
{
	struct lbr *lbr = unit_get_state(cpu, "intel_lbr");
	bool enabled, frozen;

	if (!lbr)
		return;
	lbr->kinds = lbr->rings = lbr->logged = 0;
	enabled = lbr->pmu_info->arch_lbr ? decode_ctl(cpu, lbr) : decode_select(cpu, lbr);
	frozen = (counters_get_status(cpu) & GLOBAL_STATUS_LBR_FRZ) && !is_injected(cpu, &freeze_ignored);
	if (enabled && lbr->call_stack && !has_call_stack_filter(lbr))
		report_misuse(cpu, "call-stack mode needs a filter of just near calls and returns");
	lbr->inserts_counted = false;
	for_each_bit(counter_index, counters_get_running(cpu))
		lbr->inserts_counted |=
			counter_get_config(cpu, counter_index)->events == EVS(BRANCH_RECORDED);
	lbr->recording = enabled && !frozen && !is_pmu_dead(cpu);
	set_watch_flags(cpu, lbr, lbr->recording ? WATCH_BRANCHES : 0);
}

static u64 take_cycle_delta(struct cpu *cpu, struct lbr *lbr)
{
	u64 previous = lbr->last_cycles;

	lbr->last_cycles = events_get_total(cpu, EVS(CYCLES));
	return min_u64(lbr->last_cycles - previous, LBR_INFO_CYCLES);
}

static u64 take_counter_deltas(struct cpu *cpu, struct lbr *lbr)
{
	u64 counts = 0;

	for_each_bit(counter_index, lbr->logged) {
		u64 previous = lbr->last_counts[counter_index];

		lbr->last_counts[counter_index] = counter_read(cpu, counter_index, VIA_MSR);
		counts |= min_u64(lbr->last_counts[counter_index] - previous, make_low_mask(LOGGED_BITS))
			  << (LOGGED_BITS * counter_index);
	}
	return counts;
}

static struct pebs_lbr build_arch_entry(struct cpu *cpu, struct lbr *lbr, const struct branch *branch)
{
	enum event kind =
		branch->kind == EV_INDIRECT_CALL && is_injected(cpu, &type_wrong) ? EV_CALL : branch->kind;
	u64 info = take_cycle_delta(cpu, lbr) | LBR_INFO_CYCLES_VALID |
		   FIELD_PREP(LBR_INFO_TYPE, classes[kind].type) |
		   FIELD_PREP(LBR_INFO_COUNTERS, take_counter_deltas(cpu, lbr)) |
		   (branch->mispredicted ? LBR_INFO_MISPREDICT : 0);

	/* FROM is all ones if the branch comes from a privilege level that is not recorded. */
	return (struct pebs_lbr){ branch->from_ring & lbr->rings ? branch->from : UINT64_MAX, branch->to,
				  info };
}

static struct pebs_lbr build_legacy_entry(struct cpu *cpu, struct lbr *lbr, const struct branch *branch)
{
	struct pebs_lbr entry = { branch->from, branch->to, 0 };
	u64 flag = branch->mispredicted && !is_injected(cpu, &legacy_flag_lost) ? LBR_FROM_MISPREDICT : 0;

	if (entry.from == BIT(ADDRESS_BITS - 1) && has_intel_erratum(cpu, &aaj18))
		entry.from = sign_extend(entry.from, ADDRESS_BITS);
	switch (lbr->format) {
	case LBR_FORMAT_EIP_FLAGS_TSX:
		entry.from = (entry.from & ~(LBR_FROM_MISPREDICT | LBR_FROM_TSX_FLAGS)) | flag;
		break;
	case LBR_FORMAT_CYCLES:
		entry.to =
			(entry.to & ~LBR_TO_CYCLES) | FIELD_PREP(LBR_TO_CYCLES, take_cycle_delta(cpu, lbr));
		/* fall through */
	case LBR_FORMAT_EIP_FLAGS:
		entry.from = (entry.from & ~LBR_FROM_MISPREDICT) | flag;
		break;
	case LBR_FORMAT_INFO:
	case LBR_FORMAT_INFO_NO_TSX:
		entry.info = take_cycle_delta(cpu, lbr) | (branch->mispredicted ? LBR_INFO_MISPREDICT : 0);
		break;
	default:
		break;
	}
	return entry;
}

/*
 * Pops the top entry on a return. Returns true if `branch` must not be recorded, which applies to returns and
 * to zero-length calls.
 */
static bool update_call_stack(struct cpu *cpu, struct lbr *lbr, const struct branch *branch)
{
	if (branch->kind == EV_RETURN && !is_injected(cpu, &no_pop)) {
		lbr->entries[lbr->top] = (struct pebs_lbr){ 0 };
		lbr->top = get_entry_index(lbr, 1);
	}
	return branch->kind == EV_RETURN || (is_call_to_next(branch) && !has_intel_erratum(cpu, &hsd80));
}

static void corrupt_top_from(struct lbr *lbr)
{
	lbr->entries[lbr->top].from = lbr->entries[get_entry_index(lbr, 1)].from;
}

void lbr_on_pmi_freeze(struct cpu *cpu)
{
	struct lbr *lbr = unit_get_state(cpu, "intel_lbr");

	if (!lbr || !lbr->recording)
		return;
	if (has_intel_erratum(cpu, &skl186) && is_one_in(cpu, SKL186_ONE_IN))
		lbr->entries[lbr->top] = lbr->entries[get_entry_index(lbr, 1)];
	if (should_trigger_erratum(cpu, &bj94, 16))
		corrupt_top_from(lbr);
}

static void on_branch(struct cpu *cpu, void *self, const struct branch *branch)
{
	struct lbr *lbr = self;

	if (!(lbr->kinds & BIT(branch->kind)) || !(lbr->rings & branch->to_ring))
		return;
	if ((lbr->call_stack && update_call_stack(cpu, lbr, branch)) ||
	    should_inject_fault(cpu, &branch_dropped, 100))
		return;
	lbr->top = lbr->top + 1 == lbr->depth ? 0 : lbr->top + 1;
	if (lbr->top != 11 || !is_injected(cpu, &entry_stuck))
		lbr->entries[lbr->top] = lbr->pmu_info->arch_lbr ? build_arch_entry(cpu, lbr, branch)
								 : build_legacy_entry(cpu, lbr, branch);
	if (lbr->has_halted && should_trigger_erratum(cpu, &bj43, 1))
		corrupt_top_from(lbr);
	lbr->has_halted = false;
	if (lbr->inserts_counted)
		events_add(cpu, EV_BRANCH_RECORDED, 1);
}

/*
 * Only the architectural LBR is disabled automatically in SMM. The legacy LBR records the SMI handler's
 * branches.
 */
static void on_smm_transition(struct cpu *cpu, void *self, bool entering)
{
	const struct branch in_handler = { EV_JUMP, SMRAM, SMRAM + 1, RING_KERNEL, .to_ring = RING_KERNEL };
	const struct lbr *lbr = self;

	if (entering && lbr->recording && !lbr->pmu_info->arch_lbr &&
	    !(intel_get_debugctl(cpu) & DEBUGCTL_FREEZE_IN_SMM))
		for (unsigned i = 0; i < lbr->depth; i++)
			on_branch(cpu, self, &in_handler);
	if (!entering && (intel_get_debugctl(cpu) & DEBUGCTL_LBR) && has_intel_erratum(cpu, &bj32))
		on_branch(cpu, self, &in_handler);
}

static u64 *find_arch_register(struct lbr *lbr, u32 msr)
{
	if (msr - MSR_ARCH_LBR_FROM(0) < lbr->depth)
		return &lbr->entries[get_entry_index(lbr, msr - MSR_ARCH_LBR_FROM(0))].from;
	if (msr - MSR_ARCH_LBR_TO(0) < lbr->depth)
		return &lbr->entries[get_entry_index(lbr, msr - MSR_ARCH_LBR_TO(0))].to;
	if (msr - MSR_ARCH_LBR_INFO(0) < lbr->depth)
		return &lbr->entries[get_entry_index(lbr, msr - MSR_ARCH_LBR_INFO(0))].info;
	return msr == MSR_ARCH_LBR_CTL ? &lbr->control : NULL;
}

static u64 *find_legacy_register(struct lbr *lbr, u32 msr)
{
	bool uses_core2_msrs = is_core_in(lbr->pmu_info->core, CORE(MRM) | CORES(BNL, SLM));
	u32 from = uses_core2_msrs ? MSR_LBR_CORE_FROM(0) : MSR_LBR_FROM(0);
	u32 to = uses_core2_msrs ? MSR_LBR_CORE_TO(0) : MSR_LBR_TO(0);
	bool has_info = lbr->format == LBR_FORMAT_INFO || lbr->format == LBR_FORMAT_INFO_NO_TSX;

	if (msr - from < lbr->depth)
		return &lbr->entries[msr - from].from;
	if (msr - to < lbr->depth)
		return &lbr->entries[msr - to].to;
	if (msr - MSR_LBR_INFO(0) < lbr->depth && has_info)
		return &lbr->entries[msr - MSR_LBR_INFO(0)].info;
	return msr == MSR_LBR_SELECT && !is_core_in(lbr->pmu_info->core, CORE(MRM) | CORE(BNL))
		       ? &lbr->control
		       : NULL;
}

static u64 *find_register(struct lbr *lbr, u32 msr)
{
	return lbr->pmu_info->arch_lbr ? find_arch_register(lbr, msr) : find_legacy_register(lbr, msr);
}

static enum access_result lbr_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	struct lbr *lbr = self;
	const u64 *reg = find_register(lbr, msr);

	if (msr == MSR_ARCH_LBR_DEPTH && lbr->pmu_info->arch_lbr)
		return return_msr_value(value, lbr->depth);
	if (msr == MSR_LBR_TOS && !lbr->pmu_info->arch_lbr)
		return return_msr_value(value, (lbr->top + is_injected(cpu, &tos_ahead)) % lbr->depth);
	if (!reg)
		return UNHANDLED;
	*value = msr == MSR_ARCH_LBR_TO(17) && is_injected(cpu, &target_bit_lost) ? *reg & ~BIT(2) : *reg;
	if (msr - MSR_LBR_TO(0) < lbr->depth && is_injected(cpu, &read_clears))
		lbr->entries[msr - MSR_LBR_TO(0)].from = lbr->entries[msr - MSR_LBR_TO(0)].to = 0;
	return HANDLED;
}

static enum access_result write_depth(struct cpu *cpu, struct lbr *lbr, u64 depth)
{
	if (!depth || depth > MAX_ENTRIES || depth % ARCH_LBR_DEPTH_STEP ||
	    !(get_supported_depths(cpu) & BIT(depth / ARCH_LBR_DEPTH_STEP - 1)))
		return RAISE_GP;
	lbr->depth = depth;
	lbr->top %= depth;
	if (!is_injected(cpu, &depth_keeps))
		clear_entries(lbr);
	return HANDLED;
}

static u64 get_valid_control_bits(struct cpu *cpu, const struct lbr *lbr)
{
	u32 features = intel_get_cpuid(cpu, CPUID_ARCH_LBR, 0).ebx;

	if (!lbr->pmu_info->arch_lbr)
		return LBR_SELECT_MASK |
		       (is_core_in(lbr->pmu_info->core, CORES(NHM, SNB) | CORE(SLM)) ? 0
										     : LBR_SELECT_CALL_STACK);
	return LBR_CTL_EN | (features & ARCH_LBR_EBX_CPL_FILTER ? LBR_CTL_OS | LBR_CTL_USR : 0) |
	       (features & ARCH_LBR_EBX_BRANCH_FILTER ? LBR_CTL_ALL_BRANCHES : 0) |
	       (features & ARCH_LBR_EBX_CALL_STACK ? LBR_CTL_CALL_STACK : 0);
}

/*
 * With TSX disabled, format 4 records its two TSX flags as 0, but a write raises #GP unless they are
 * sign-extended.
 */
static bool is_invalid_from_write(const struct lbr *lbr, u32 msr, u64 value)
{
	return lbr->format == LBR_FORMAT_EIP_FLAGS_TSX && !lbr->pmu_info->tsx &&
	       msr - MSR_LBR_FROM(0) < lbr->depth &&
	       ((value ^ sign_extend(value, ADDRESS_BITS)) & ~LBR_FROM_MISPREDICT);
}

static enum access_result lbr_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct lbr *lbr = self;
	u64 *reg = find_register(lbr, msr);

	if (msr == MSR_ARCH_LBR_DEPTH && lbr->pmu_info->arch_lbr)
		return write_depth(cpu, lbr, value);
	if (msr == MSR_LBR_TOS && !lbr->pmu_info->arch_lbr) {
		lbr->top = value % lbr->depth;
		return HANDLED;
	}
	if (!reg)
		return UNHANDLED;
	if (reg == &lbr->control ? value & ~get_valid_control_bits(cpu, lbr)
				 : is_invalid_from_write(lbr, msr, value))
		return RAISE_GP;
	*reg = value;
	if (reg == &lbr->control)
		on_controls_changed(cpu);
	return HANDLED;
}

static void on_halt(struct cpu *cpu, void *self, enum halt_kind kind, u32 hint)
{
	struct lbr *lbr = self;

	lbr->has_halted = lbr->recording;
	if (kind == HALT_MWAIT && FIELD_GET(MWAIT_C_STATE, hint) &&
	    (intel_get_cpuid(cpu, CPUID_ARCH_LBR, 0).eax & ARCH_LBR_EAX_DEEP_C_RESET))
		clear_entries(lbr);
}

static void lbr_reset(struct cpu *cpu, void *self)
{
	struct lbr *lbr = self;

	lbr->pmu_info = intel_get_pmu_info(cpu);
	lbr->format = FIELD_GET(PERF_CAP_LBR_FORMAT, lbr->pmu_info->core->capabilities);
	lbr->depth = lbr->pmu_info->arch_lbr
			     ? ARCH_LBR_DEPTH_STEP * (find_last_bit(get_supported_depths(cpu)) + 1)
			     : lbr->pmu_info->core->lbr_depth;
}

UNIT(intel_lbr, .size = sizeof(struct lbr), .applies = has_lbr, .reset = lbr_reset, .rdmsr = lbr_rdmsr,
     .wrmsr = lbr_wrmsr, .branch = on_branch, .halt = on_halt, .smm = on_smm_transition);

REQUIRE_FOR_FILE(has_lbr(cpu), "Intel's LBR");
REQUIRE(!intel_get_pmu_info(cpu)->arch_lbr, "the legacy LBR, not the architectural one", &entry_stuck,
	&tos_ahead, &legacy_flag_lost, &legacy_filter_crossed, &legacy_ring_leak, &read_clears);
REQUIRE(intel_get_pmu_info(cpu)->arch_lbr, "the architectural LBR", &target_bit_lost, &type_wrong,
	&filter_leaks, &depth_keeps, &enable_dead);
REQUIRE(intel_get_pmu_info(cpu)->version >= 4, "PMU version 4 or later", &freeze_ignored);
REQUIRE(is_core_in(intel_get_pmu_info(cpu)->core, CORES(NHM, BDW) | CORE(GLM)),
	"an LBR format with the mispredict flag in FROM", &legacy_flag_lost);
