/* Models the global control and status registers, DEBUGCTL, and the freeze on PMI and in SMM. */
#include "model/intel/erratum.h"
#include "model/lvt.h"

FAULT(ctrl_reserved, "global-ctrl-reserved-accepted", "skylake",
      "GLOBAL_CTRL drops the bits of counters that do not exist, with no #GP");
FAULT(status_writable, "global-status-writable", "haswell", "a write to GLOBAL_STATUS raises no #GP");
FAULT(inuse_by_enable, "inuse-follows-enable", "skylake",
      "GLOBAL_INUSE reports a general counter by its enable bit, not by its event");
FAULT(legacy_freeze_partial, "legacy-freeze-keeps-fixed", "haswell",
      "the freeze on a PMI clears only the general counters' bits of GLOBAL_CTRL");
FAULT(freeze_ignored, "freeze-ignored", "sapphirerapids",
      "a PMI freezes no counter although DEBUGCTL enables the freeze");
FAULT(freeze_clears_ctrl, "freeze-clears-global-ctrl", "skylake",
      "a version 4 freeze also clears GLOBAL_CTRL, as older versions did");
FAULT(freeze_sticks, "freeze-sticks", "icelake",
      "once CTR_Frz is cleared the counters stay frozen until GLOBAL_CTRL is written");
FAULT(legacy_lbr_freeze_lost, "legacy-lbr-freeze-ignored", "haswell",
      "a PMI leaves the LBR enable bit set although DEBUGCTL enables the freeze");

FAULT(lbr_freezes_early, "lbr-freezes-without-pmi", "icelake",
      "an overflow that raises no PMI freezes the LBR too");

INJECTABLE_ERRATUM(skl090, "icelake", "CTR_Frz does not freeze counters 4 to 7, as on Skylake",
		   MODELS(SKYLAKE, KABY_LAKE));
INTEL_ERRATUM(aj106, MODELS(MEROM));
INTEL_ERRATUM(hsd52, MODELS(HASWELL));
INTEL_ERRATUM(skl051, MODELS(SKYLAKE));
INTEL_ERRATUM(skl164, MODELS(SKYLAKE, KABY_LAKE));

HAZARD(firmware_freeze, "firmware-freeze", "haswell",
       "firmware has left every freeze bit of Intel's DEBUGCTL set");

#define STREAMLINED_FREEZE 4 /* first PMU version that freezes through a status bit */

#define DEBUGCTL_TRACE_BITS BITS(10, 6)

struct global {
	u64 debugctl;
	bool frozen, in_smm;
};

u64 intel_get_debugctl(const struct cpu *cpu)
{
	const struct global *global = unit_get_state(cpu, "intel_global");

	return global->debugctl;
}

static u64 get_valid_ctrl_bits(const struct intel_pmu_info *pmu_info)
{
	return pmu_info->counters | (pmu_info->metrics ? GLOBAL_METRICS : 0);
}

static u64 get_valid_status_bits(const struct intel_pmu_info *pmu_info)
{
	u64 bits = get_valid_ctrl_bits(pmu_info) | GLOBAL_STATUS_OVF_BUFFER | GLOBAL_STATUS_COND_CHGD;

	if (pmu_info->version >= 3)
		bits |= GLOBAL_STATUS_OVF_UNCORE;
	if (pmu_info->version >= STREAMLINED_FREEZE)
		bits |= GLOBAL_STATUS_LBR_FRZ | GLOBAL_STATUS_CTR_FRZ | GLOBAL_STATUS_ASCI |
			GLOBAL_STATUS_TRACE_TOPA_PMI;
	return bits;
}

static u64 get_valid_debugctl_bits(struct cpu *cpu)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);
	u64 bits = DEBUGCTL_LBR | DEBUGCTL_BTF;

	if (cpu->virtual)
		return bits |
		       (pmu_info->capabilities & PERF_CAP_LBR_FORMAT ? DEBUGCTL_FREEZE_LBRS_ON_PMI : 0);
	if (pmu_info->version >= 2)
		bits |= DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_PERFMON_ON_PMI;
	if (pmu_info->capabilities & PERF_CAP_SMM_FREEZE)
		bits |= DEBUGCTL_FREEZE_IN_SMM;
	return bits | DEBUGCTL_TRACE_BITS;
}

static enum access_result apply_freeze(struct cpu *cpu, struct global *global)
{
	u64 freezable = has_intel_erratum(cpu, &skl090) ? ~UPPER_COUNTERS : UINT64_MAX;

	global->frozen = (counters_get_status(cpu) & GLOBAL_STATUS_CTR_FRZ) ||
			 (global->frozen && is_injected(cpu, &freeze_sticks));
	counters_set_frozen(cpu, (global->in_smm ? UINT64_MAX : 0) | (global->frozen ? freezable : 0));
	on_controls_changed(cpu);
	return HANDLED;
}

/*
 * The SDM defines GLOBAL_INUSE bits for only three fixed counters, so the seed decides whether later ones are
 * reported.
 */
static u64 read_global_inuse(struct cpu *cpu)
{
	u64 reported_counters = get_seeded_choice("inuse-has-later-fixed-counters", 2)
					? UINT64_MAX
					: make_low_mask(FIXED_COUNTER(FIXED_SLOTS));
	u64 in_use = pebs_get_enabled(cpu) ? GLOBAL_INUSE_PMI : 0;

	for_each_bit(counter_index, intel_get_pmu_info(cpu)->counters & reported_counters) {
		const struct counter_config *config = counter_get_config(cpu, counter_index);
		bool fixed = counter_index >= FIRST_FIXED_COUNTER;

		if (fixed || is_injected(cpu, &inuse_by_enable) ? config->enabled
								: config->select & EVTSEL_EVENT)
			in_use |= BIT(counter_index);
		if (config->interrupt)
			in_use |= GLOBAL_INUSE_PMI;
	}
	return in_use;
}

static bool has_register(const struct intel_pmu_info *pmu_info, u32 msr)
{
	if (msr == MSR_PERF_GLOBAL_STATUS_SET || msr == MSR_PERF_GLOBAL_INUSE)
		return pmu_info->version >= 4;
	return msr == MSR_DEBUGCTL || pmu_info->version >= 2;
}

static enum access_result global_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct global *global = self;

	if (!has_register(intel_get_pmu_info(cpu), msr))
		return UNHANDLED;
	switch (msr) {
	case MSR_DEBUGCTL:
		return return_msr_value(value, global->debugctl);
	case MSR_PERF_GLOBAL_CTRL:
		return return_msr_value(value, counters_get_enabled(cpu) &
						       get_valid_ctrl_bits(intel_get_pmu_info(cpu)));
	case MSR_PERF_GLOBAL_STATUS:
		return return_msr_value(value, counters_guest_read_status(cpu));
	case MSR_PERF_GLOBAL_STATUS_RESET:
	case MSR_PERF_GLOBAL_STATUS_SET:
		return return_msr_value(value, 0);
	case MSR_PERF_GLOBAL_INUSE:
		return return_msr_value(value, read_global_inuse(cpu));
	default:
		return UNHANDLED;
	}
}

static enum access_result write_ctrl(struct cpu *cpu, struct global *global, u64 value)
{
	u64 valid = get_valid_ctrl_bits(intel_get_pmu_info(cpu));

	if ((value & ~valid) && !is_injected(cpu, &ctrl_reserved))
		return RAISE_GP;
	counters_set_enabled(cpu, value & valid);
	overflow_errata_on_enable_write(cpu);
	global->frozen = false;
	return apply_freeze(cpu, global);
}

static enum access_result reset_status(struct cpu *cpu, struct global *global, u64 bits)
{
	if (bits & ~get_valid_status_bits(intel_get_pmu_info(cpu)))
		return RAISE_GP;
	counters_guest_clear_status(cpu, bits & ~errata_get_stuck_status(cpu));
	return apply_freeze(cpu, global);
}

static enum access_result set_status(struct cpu *cpu, struct global *global, u64 bits)
{
	bool interrupt_enabled = false;

	if (has_intel_erratum(cpu, &skl164))
		bits &= ~GLOBAL_STATUS_COND_CHGD;
	if (has_intel_erratum(cpu, &skl051) && (bits & GLOBAL_STATUS_TRACE_TOPA_PMI))
		return RAISE_GP;
	if (bits & ~(get_valid_status_bits(intel_get_pmu_info(cpu)) & ~GLOBAL_STATUS_COND_CHGD))
		return RAISE_GP;
	counters_guest_set_status(cpu, bits);
	for_each_bit(counter_index, bits & intel_get_pmu_info(cpu)->counters)
		interrupt_enabled |= counter_get_config(cpu, counter_index)->interrupt;
	if (interrupt_enabled && get_seeded_choice("status-set-interrupts", 2))
		pmi_raise(cpu);
	return apply_freeze(cpu, global);
}

static enum access_result write_debugctl(struct cpu *cpu, struct global *global, u64 value)
{
	if (value & ~get_valid_debugctl_bits(cpu))
		return RAISE_GP;
	if (value & DEBUGCTL_BTS)
		report_misuse(cpu,
			      "DEBUGCTL enables the branch trace store, which MISC_ENABLE calls unavailable");
	/* With architectural LBR, DEBUGCTL.LBR has no effect and reads as 0. */
	global->debugctl = intel_get_pmu_info(cpu)->arch_lbr ? value & ~DEBUGCTL_LBR : value;
	on_controls_changed(cpu);
	return HANDLED;
}

/* The SDM defines GLOBAL_STATUS as read-only, but its figure for Nehalem shows two writable bits. */
static bool is_status_writable(struct cpu *cpu)
{
	return is_injected(cpu, &status_writable) || (is_core_in(intel_get_pmu_info(cpu)->core, CORE(NHM)) &&
						      get_seeded_choice("nehalem-status-takes-writes", 2));
}

static enum access_result global_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	if (!has_register(intel_get_pmu_info(cpu), msr))
		return UNHANDLED;
	switch (msr) {
	case MSR_DEBUGCTL:
		return write_debugctl(cpu, self, value);
	case MSR_PERF_GLOBAL_CTRL:
		return write_ctrl(cpu, self, value);
	case MSR_PERF_GLOBAL_STATUS:
		return is_status_writable(cpu) ? HANDLED : RAISE_GP;
	case MSR_PERF_GLOBAL_STATUS_RESET:
		return reset_status(cpu, self, value);
	case MSR_PERF_GLOBAL_STATUS_SET:
		return set_status(cpu, self, value);
	case MSR_PERF_GLOBAL_INUSE:
		return RAISE_GP;
	default:
		return UNHANDLED;
	}
}

static void freeze_by_status(struct cpu *cpu, const struct global *global)
{
	if (global->debugctl & DEBUGCTL_FREEZE_LBRS_ON_PMI)
		counters_change_status(cpu, 0, GLOBAL_STATUS_LBR_FRZ);
	if (!(global->debugctl & DEBUGCTL_FREEZE_PERFMON_ON_PMI) || is_injected(cpu, &freeze_ignored))
		return;
	counters_change_status(cpu, 0, GLOBAL_STATUS_CTR_FRZ);
	if (is_injected(cpu, &freeze_clears_ctrl))
		counters_set_enabled(cpu, 0);
}

static void freeze_by_disabling(struct cpu *cpu, struct global *global)
{
	bool keeps_lbr = is_injected(cpu, &legacy_lbr_freeze_lost) ||
			 (has_intel_erratum(cpu, &aj106) && pebs_get_enabled(cpu));

	if ((global->debugctl & DEBUGCTL_FREEZE_LBRS_ON_PMI) && !keeps_lbr)
		global->debugctl &= ~DEBUGCTL_LBR;
	if (global->debugctl & DEBUGCTL_FREEZE_PERFMON_ON_PMI)
		counters_set_enabled(cpu, is_injected(cpu, &legacy_freeze_partial)
						  ? counters_get_enabled(cpu) & GLOBAL_FIXED_ALL
						  : 0);
}

static void freeze_on_pmi(struct cpu *cpu, void *self)
{
	const struct global *global = self;

	if (global->debugctl & DEBUGCTL_FREEZE_LBRS_ON_PMI)
		lbr_on_pmi_freeze(cpu);
	if (intel_get_pmu_info(cpu)->version >= STREAMLINED_FREEZE)
		freeze_by_status(cpu, self);
	else
		freeze_by_disabling(cpu, self);
	apply_freeze(cpu, self);
}

static bool on_overflow(struct cpu *cpu, void *self, unsigned counter_index)
{
	struct global *global = self;

	if (!is_injected(cpu, &lbr_freezes_early) || !(global->debugctl & DEBUGCTL_FREEZE_LBRS_ON_PMI) ||
	    counter_get_config(cpu, counter_index)->interrupt)
		return false;
	if (intel_get_pmu_info(cpu)->version >= STREAMLINED_FREEZE)
		counters_change_status(cpu, 0, GLOBAL_STATUS_LBR_FRZ);
	else
		global->debugctl &= ~DEBUGCTL_LBR;
	lbr_on_controls_changed(cpu);
	return false;
}

/* According to the SDM, RSM sets every enable bit in GLOBAL_CTRL instead of restoring the previous value. */
static void on_smm_transition(struct cpu *cpu, void *self, bool entering)
{
	struct global *global = self;

	if (entering && has_intel_erratum(cpu, &hsd52))
		global->debugctl &= ~DEBUGCTL_FREEZE_PERFMON_ON_PMI;
	if (!(global->debugctl & DEBUGCTL_FREEZE_IN_SMM))
		return;
	global->in_smm = entering;
	if (!entering && get_seeded_choice("rsm-enables-all-counters", 2))
		counters_set_enabled(cpu, counters_get_enabled(cpu) | intel_get_pmu_info(cpu)->counters);
	apply_freeze(cpu, global);
}

static void global_reset(struct cpu *cpu, void *self)
{
	struct global *global = self;
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);

	if (is_injected(cpu, &firmware_freeze))
		global->debugctl = get_valid_debugctl_bits(cpu) & DEBUGCTL_FREEZE_BITS;
	if (is_status_stale(cpu) && pmu_info->version >= 2)
		counters_change_status(
			cpu, 0, GLOBAL_STATUS_COND_CHGD | (pmu_info->counters & (BIT(1) | GLOBAL_FIXED(0))));
}

UNIT(intel_global, .size = sizeof(struct global), .applies = is_intel, .reset = global_reset,
     .rdmsr = global_rdmsr, .wrmsr = global_wrmsr, .overflow = on_overflow, .pmi = freeze_on_pmi,
     .smm = on_smm_transition);

REQUIRE_FOR_FILE(has_intel_pmu(cpu) && intel_get_pmu_info(cpu)->version >= 2,
		 "an Intel PMU of version 2 or later");
REQUIRE(intel_get_pmu_info(cpu)->version >= STREAMLINED_FREEZE, "PMU version 4 or later", &inuse_by_enable,
	&freeze_ignored, &freeze_clears_ctrl, &freeze_sticks);
REQUIRE(intel_get_pmu_info(cpu)->version >= STREAMLINED_FREEZE && has_counter(cpu, 4),
	"PMU version 4 or later with more than four general counters", &skl090_fault);
REQUIRE(intel_get_pmu_info(cpu)->version < STREAMLINED_FREEZE, "PMU version 2 or 3", &legacy_freeze_partial,
	&legacy_lbr_freeze_lost);
REQUIRE(get_valid_debugctl_bits(cpu) & DEBUGCTL_FREEZE_PERFMON_ON_PMI,
	"DEBUGCTL's counter freeze, which a hypervisor hides", &legacy_freeze_partial, &freeze_ignored,
	&freeze_clears_ctrl, &freeze_sticks);
