#include "model/intel/pebs_errata.h"

#include "model/guest.h"
#include "model/intel/encodings.h"
#include "model/intel/erratum.h"
#include "model/intel/pebs_record.h"

FAULT(hsd11_forced, "erratum-hsd11", "skylake",
      "precise instruction samples with a period below 100 lose and gain records, as on Haswell");
FAULT(hsd11_unfixed, "hsd11-workaround-broken", "haswell",
      "precise instruction samples lose and gain records at periods up to 1,000, not only below 100");
FAULT(bdm55_forced, "erratum-bdm55", "skylake",
      "precise instruction samples gain records unless the period is a multiple of 64, as on Broadwell");
FAULT(bdm55_unfixed, "bdm55-workaround-broken", "broadwell",
      "precise instruction samples gain records even if the period is a multiple of 64");

/* Linux applies the workarounds of these two to the Xeons as well. */
INTEL_ERRATUM(hsd11, MODELS(SANDY_BRIDGE, HASWELL, HASWELL_XEON, BROADWELL, BROADWELL_XEON),
	      .fault = &hsd11_forced);
INTEL_ERRATUM(bdm55, MODELS(BROADWELL, BROADWELL_XEON), .fault = &bdm55_forced);

INJECTABLE_ERRATUM(skl018, "icelake",
		   "the eventing IP of a not-taken branch may be the instruction before it, as on Skylake",
		   MODELS(BROADWELL, SKYLAKE, KABY_LAKE));
INJECTABLE_ERRATUM(skl120, "icelake", "one record in 500 has a wrong eventing IP, as on Skylake",
		   MODELS(HASWELL, BROADWELL, SKYLAKE, KABY_LAKE));
INJECTABLE_ERRATUM(hsd159, "ivybridge",
		   "an armed counter writes its record after it is disabled, as on Haswell",
		   MODELS(HASWELL, BROADWELL, SKYLAKE));

INTEL_ERRATUM(aj69, MODELS(MEROM));
INTEL_ERRATUM(bj13, MODELS(NEHALEM, WESTMERE, SANDY_BRIDGE, HASWELL, BROADWELL));
INTEL_ERRATUM(bj28, MODELS(NEHALEM, WESTMERE, SANDY_BRIDGE, IVY_BRIDGE));
INTEL_ERRATUM(bj92, MODELS(SANDY_BRIDGE));
INTEL_ERRATUM(bj97, MODELS(SANDY_BRIDGE));
INJECTABLE_ERRATUM(bj101, "haswell", "an assist that finds the buffer full raises a PMI, as on Sandy Bridge",
		   MODELS(SANDY_BRIDGE, IVY_BRIDGE));
INTEL_ERRATUM(skl013, MODELS(SKYLAKE, KABY_LAKE));
INTEL_ERRATUM(skl161, MODELS(BROADWELL, SKYLAKE, KABY_LAKE));

#define HSD11_SAFE_PERIOD   100
#define HSD11_BROKEN_PERIOD 1000
#define BDM55_PERIOD_STEP   64
#define SKL161_SAFE_PERIOD  1000
#define WRMSR_OPCODE	    0x300f /* as a little-endian word */
#define WRONG_COUNT_ONE_IN  8

/* These are the addresses of the last two instructions that retired while a counter was waiting, or 0. */
struct pebs_errata {
	u64 previous_rip, last_rip;
	bool is_watching;
};

static bool is_precise_count_wrong(struct cpu *cpu, u64 period)
{
	if (is_injected(cpu, &hsd11_unfixed))
		return period < HSD11_BROKEN_PERIOD;
	return (has_intel_erratum(cpu, &hsd11) && period < HSD11_SAFE_PERIOD) ||
	       (has_intel_erratum(cpu, &bj92) &&
		(intel_get_debugctl(cpu) & DEBUGCTL_FREEZE_PERFMON_ON_PMI)) ||
	       (has_intel_erratum(cpu, &bj97) && count_bits(pebs_get_enabled(cpu)) > 1);
}

unsigned errata_get_pebs_record_count(struct cpu *cpu, unsigned counter_index, u64 period)
{
	const struct counter_config *config = counter_get_config(cpu, counter_index);
	bool redundant = is_injected(cpu, &bdm55_unfixed) ||
			 (has_intel_erratum(cpu, &bdm55) && period % BDM55_PERIOD_STEP);

	if (config->invert && config->threshold)
		return 1 + (period < SKL161_SAFE_PERIOD &&
			    should_trigger_erratum(cpu, &skl161, WRONG_COUNT_ONE_IN));
	if ((config->select & (CODE_BITS | EVTSEL_CMASK)) != CODE_PRECISE_INSTRUCTIONS)
		return 1;
	if (is_precise_count_wrong(cpu, period) && is_one_in(cpu, WRONG_COUNT_ONE_IN))
		return is_one_in(cpu, 4) ? 0 : 2;
	return redundant && is_one_in(cpu, WRONG_COUNT_ONE_IN) ? 2 : 1;
}

void errata_set_pebs_waiting(struct cpu *cpu, bool is_waiting)
{
	struct pebs_errata *errata;

	if (!has_intel_erratum(cpu, &skl018))
		return;
	errata = unit_get_state(cpu, "intel_pebs_errata");
	if (errata->is_watching == is_waiting)
		return;
	*errata = (struct pebs_errata){ .is_watching = is_waiting };
	set_watch_flags(cpu, errata, is_waiting ? WATCH_STEPS : 0);
}

static void on_step(struct cpu *cpu, void *self, const struct retired *retired)
{
	struct pebs_errata *errata = self;

	(void)cpu;
	errata->previous_rip = errata->last_rip;
	errata->last_rip = retired->rip;
}

static bool is_microcode_update(const struct cpu *cpu, const struct retired *retired)
{
	u16 opcode;

	return (u32)guest_get_register(cpu, RCX) == MSR_BIOS_UPDT_TRIG && retired->length >= sizeof(opcode) &&
	       guest_read(cpu, retired->next_rip - sizeof(opcode), &opcode, sizeof(opcode)) &&
	       opcode == WRMSR_OPCODE;
}

u64 errata_get_eventing_ip(struct cpu *cpu, const struct retired *retired)
{
	if (has_intel_erratum(cpu, &skl013) && is_microcode_update(cpu, retired))
		return retired->next_rip - sizeof(u16);
	if (retired->is_branch && retired->branch.kind == EV_COND_NOT_TAKEN &&
	    should_trigger_erratum(cpu, &skl018, 2)) {
		const struct pebs_errata *errata = unit_get_state(cpu, "intel_pebs_errata");

		if (errata->last_rip == retired->rip && errata->previous_rip)
			return errata->previous_rip;
	}
	return should_trigger_erratum(cpu, &skl120, 500) ? retired->next_rip : retired->rip;
}

bool should_delay_assist(struct cpu *cpu, const struct retired *retired)
{
	enum { STI = 0xfb, MOV_TO_SEGMENT = 0x8e, MODRM_REG = 0x38, MODRM_SS = 0x10 };
	u8 code[2];

	return has_intel_erratum(cpu, &bj28) && guest_read(cpu, retired->rip, code, sizeof(code)) &&
	       (code[0] == STI || (code[0] == MOV_TO_SEGMENT && (code[1] & MODRM_REG) == MODRM_SS));
}

bool should_assist_after_disable(struct cpu *cpu)
{
	return is_injected(cpu, &hsd159_fault) || should_trigger_erratum(cpu, &hsd159, 4);
}

bool should_assist_after_smm(struct cpu *cpu, unsigned counter_index)
{
	return has_intel_erratum(cpu, &bj13) && (intel_get_debugctl(cpu) & DEBUGCTL_FREEZE_IN_SMM) &&
	       (counter_get_config(cpu, counter_index)->rings & RING_KERNEL);
}

bool should_omit_threshold_status(struct cpu *cpu)
{
	return has_intel_erratum(cpu, &aj69) && !(intel_get_debugctl(cpu) & DEBUGCTL_FREEZE_PERFMON_ON_PMI);
}

bool should_interrupt_when_full(struct cpu *cpu)
{
	return should_trigger_erratum(cpu, &bj101, 1);
}

UNIT(intel_pebs_errata, .size = sizeof(struct pebs_errata), .applies = has_pebs, .step = on_step);

REQUIRE_FOR_FILE(has_pebs(cpu), "Intel PEBS");
REQUIRE(pebs_get_format(cpu) >= PEBS_FORMAT_EVENTING_IP, "PEBS format 2 or later", &skl018_fault,
	&skl120_fault);
REQUIRE(is_core_in(intel_get_pmu_info(cpu)->core, CORES(NHM, SKL)),
	"PEBS with INST_RETIRED.PREC_DIST on a general counter (Nehalem to Skylake)", &hsd11_forced,
	&hsd11_unfixed, &bdm55_forced, &bdm55_unfixed);
