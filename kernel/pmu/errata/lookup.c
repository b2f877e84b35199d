/* These functions find the erratum of a CPU that concerns an event or explains a symptom. */
#include "lib/bound.h"
#include "pmu/amd/regs.h"
#include "pmu/errata.h"
#include "pmu/intel/regs.h"

#define UNDOCUMENTED_SIZE_DIVISOR 8
ESTIMATED_BOUND(
	erratum_undocumented_size, NO_GROSS_LIMIT,
	"At most 1/8 of the events or records for an erratum of undocumented size: more is assumed to be grossly wrong");

/* From Sandy Bridge to Skylake, a thread has this number of general counters only if SMT is off. */
#define COUNTERS_WITHOUT_SMT 8

#define SELECT_CONDITIONS (WHEN_USER_ONLY | WHEN_ONE_RING | WHEN_INVERTED | WHEN_ANY_THREAD)

/* These conditions depend on the code that is measured. */
#define CODE_CONDITIONS \
	(WHEN_FAR_TRANSFER | WHEN_RING_CHANGE | WHEN_NOT_TAKEN_BRANCH | WHEN_TSX | WHEN_OWN_TRIGGER)

bool erratum_lists_event(const struct erratum *erratum, const struct pmu *pmu, u64 select)
{
	bool is_amd = pmu->cpu_info.architecture == ARCH_AMD;
	u64 code = FIELD_GET(EVTSEL_EVENT, select), umask = FIELD_GET(EVTSEL_UMASK, select);

	if (is_amd)
		code |= FIELD_GET(AMD_EVTSEL_EVENT_HIGH, select) << 8;

	/* AMD's unit masks are sets of independent bits, and Intel's are numbers. */
	for (const struct erratum_event *event = erratum->events; event && event->code; event++)
		if (event->code == code &&
		    (event->has_any_umask || (is_amd ? event->umask & umask : event->umask == umask)))
			return true;
	return !erratum->events;
}

static bool may_have_smt(const struct pmu *pmu)
{
	return pmu->cpu_info.hypervisor ||
	       !core_is_between(&pmu->cpu_info, CORE_SANDY_BRIDGE, CORE_SKYLAKE) ||
	       count_bits(pmu->present & GENERAL_COUNTERS) != COUNTERS_WITHOUT_SMT;
}

/* Returns the conditions that `select` on `counters` satisfies. A hypervisor drops PREC_RET. */
static unsigned derive_conditions(const struct pmu *pmu, u64 select, u64 counters)
{
	u64 rings = select & EVTSEL_ALL_RINGS;
	bool is_precise = counters == BIT(AMD_EXACT_RETIRE_COUNTER) && select & AMD_EVTSEL_EXACT_RETIRE &&
			  !pmu->cpu_info.hypervisor;

	return (rings == EVTSEL_USR ? WHEN_USER_ONLY : 0) | (count_bits(rings) == 1 ? WHEN_ONE_RING : 0) |
	       (select & EVTSEL_INV && select & EVTSEL_CMASK ? WHEN_INVERTED : 0) |
	       (select & EVTSEL_ANYTHREAD ? WHEN_ANY_THREAD : 0) | (is_precise ? 0 : WHEN_IMPRECISE_RETIRE) |
	       (may_have_smt(pmu) ? WHEN_SMT : 0);
}

/* Returns whether this CPU has `erratum`, and it concerns the field, event and conditions of `symptom`. */
static bool is_triggered(const struct erratum *erratum, const struct pmu *pmu, const struct symptom *symptom)
{
	if (!(erratum->fields & symptom->field) || !erratum_lists_event(erratum, pmu, symptom->select))
		return false;

	unsigned conditions =
		symptom->conditions | derive_conditions(pmu, symptom->select, symptom->counters);

	return !(erratum->conditions & ~conditions) && erratum_applies(erratum - errata, &pmu->cpu_info);
}

static bool has_all_counters(const struct erratum *erratum, u64 counters)
{
	return !erratum->counters || (counters && !(counters & ~erratum->counters));
}

static bool is_within_size(const struct erratum *erratum, const struct symptom *symptom)
{
	bool is_deficit = symptom->effect == EFFECT_DEFICIT;
	u64 max_per_trigger = is_deficit ? erratum->max_deficit : erratum->max_excess;

	if (is_deficit && erratum->effects & EFFECT_DEAD)
		return true;
	if (!(erratum->effects & symptom->effect))
		return false;
	if (max_per_trigger)
		return symptom->error <= max_per_trigger * max_u64(symptom->trigger_count, 1);
	if (is_deficit && symptom->error >= symptom->total)
		return false;
	if (erratum->max_percent == ANY_SIZE)
		return true;
	if (erratum->max_percent)
		return symptom->error <= div_round_up(symptom->total * erratum->max_percent, 100);
	return symptom->error <= div_round_up(symptom->total, UNDOCUMENTED_SIZE_DIVISOR);
}

#define for_each_erratum(erratum) \
	for (const struct erratum *(erratum) = errata; (erratum) < errata + ERRATUM_COUNT; (erratum)++)

const struct erratum *erratum_explain(const struct pmu *pmu, const struct symptom *symptom)
{
	const struct erratum *found = NULL;

	for_each_erratum(erratum) {
		if (erratum->is_sporadic || !has_all_counters(erratum, symptom->counters) ||
		    !is_within_size(erratum, symptom) || !is_triggered(erratum, pmu, symptom))
			continue;

		/* The row with the most conditions is the most specific explanation. */
		if (!found || count_bits(erratum->conditions) > count_bits(found->conditions))
			found = erratum;
	}
	return found;
}

const struct erratum *erratum_find_sporadic_excess(const struct pmu *pmu, u64 select, unsigned counter)
{
	struct symptom symptom = { .field = FIELD_COUNT, .counters = BIT(counter), .select = select };

	/* A hypervisor may back a guest's counter with any of the host's. */
	for_each_erratum(erratum)
		if (erratum->is_sporadic &&
		    (pmu->cpu_info.hypervisor || has_all_counters(erratum, BIT(counter))) &&
		    is_triggered(erratum, pmu, &symptom))
			return erratum;
	return NULL;
}

static const struct erratum *find_for_event(const struct pmu *pmu, const struct symptom *symptom)
{
	for_each_erratum(erratum) {
		/* A row with its own trigger and no list of events would match every measurement. */
		bool is_specific =
			erratum->events || erratum->conditions & SELECT_CONDITIONS ||
			(erratum->fields & FIELD_PEBS_IP && !(erratum->conditions & WHEN_OWN_TRIGGER));

		if (is_specific && (!erratum->counters || erratum->counters & symptom->counters) &&
		    is_triggered(erratum, pmu, symptom))
			return erratum;
	}
	return NULL;
}

const struct erratum *erratum_find_for_event(const struct pmu *pmu, u64 select, u64 counters, u64 fields)
{
	struct symptom symptom = { .field = fields, .counters = counters, .select = select };

	symptom.conditions = WHEN_THREAD_1 | (fields & FIELD_PEBS_RECORDS ? WHEN_PEBS : 0);

	const struct erratum *erratum = find_for_event(pmu, &symptom);

	symptom.conditions |= CODE_CONDITIONS;
	return erratum ?: find_for_event(pmu, &symptom);
}

const struct erratum *erratum_find_avoided(const struct pmu *pmu, u64 select, u64 counters)
{
	struct symptom symptom = { .field = FIELD_COUNT, .counters = counters, .select = select };

	for_each_erratum(erratum)
		if (erratum->is_avoided && erratum->counters & counters &&
		    is_triggered(erratum, pmu, &symptom))
			return erratum;
	return NULL;
}

u64 erratum_filter_counters(const struct pmu *pmu, u64 select, u64 counters)
{
	const struct erratum *erratum;

	while ((erratum = erratum_find_avoided(pmu, select, counters)))
		counters &= ~erratum->counters;
	return counters;
}
