#include "pmu/coverage.h"

#include "lib/string.h"
#include "pmu/pmu.h"

static void append_gap(struct pmu *pmu, struct coverage_gap gap, const char *format, va_list arguments)
{
	struct text reason = text_init(gap.reason, sizeof(gap.reason));

	if (pmu->gaps.count == MAX_COVERAGE_GAPS)
		__builtin_trap();
	text_vadd(&reason, format, arguments);
	pmu->gaps.list[pmu->gaps.count++] = gap;
}

void coverage_add_blocking_gap(struct pmu *pmu, const char *feature, enum gap_cause cause, const char *format,
			       ...)
{
	va_list arguments;

	va_start(arguments, format);
	append_gap(pmu, (struct coverage_gap){ feature, feature, cause, .is_blocking = true }, format,
		   arguments);
	va_end(arguments);
}

void coverage_add_gap(struct pmu *pmu, const char *feature, const char *suite, enum gap_cause cause,
		      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append_gap(pmu, (struct coverage_gap){ feature, suite, cause, .is_blocking = false }, format,
		   arguments);
	va_end(arguments);
}

void coverage_require_counter(struct pmu *pmu, const char *feature, u64 counters)
{
	if (counters & pmu->usable)
		return;
	if (!counters)
		coverage_add_blocking_gap(pmu, feature, GAP_PMUTEST,
					  "no encoding of the event that its tests sample is known");
	else if (counters & pmu->firmware_counters)
		coverage_add_blocking_gap(
			pmu, feature, GAP_FIRMWARE,
			"firmware uses the counters that it needs (mask 0x%lx); intrusive=yes takes them",
			counters);
	else
		coverage_add_blocking_gap(pmu, feature, GAP_CPU, "MSR 0x%x, which it needs, raises #GP",
					  pmu->faulting_msr);
}

void coverage_check_model_tables(struct pmu *pmu, u64 expected_events)
{
	TEXT(names, 128);

	for_each_bit(event, expected_events)
		if (!pmu->event[event].counters)
			text_add(&names, "%s%s", names.length ? ", " : "", event_get_name(event));
	if (names.length)
		coverage_add_gap(pmu, "events", "count", GAP_PMUTEST, "no encoding for this core: %s",
				 names.data);
	if (pmu->cpu_info.core == CORE_UNKNOWN && !pmu->cpu_info.hypervisor)
		coverage_add_gap(pmu, "errata", "errata", GAP_PMUTEST,
				 "the errata of family 0x%x model 0x%x are unknown", pmu->cpu_info.family,
				 pmu->cpu_info.model);
}

bool coverage_are_gaps_equal(const struct coverage_gaps *a, const struct coverage_gaps *b)
{
	if (a->count != b->count)
		return false;
	for (unsigned i = 0; i < a->count; i++)
		if (!string_equals(a->list[i].feature, b->list[i].feature) ||
		    !string_equals(a->list[i].reason, b->list[i].reason))
			return false;
	return true;
}

const char *coverage_get_cause_name(enum gap_cause cause)
{
	static const char *const names[] = {
		[GAP_FIRMWARE] = "firmware", [GAP_PMUTEST] = "pmutest", [GAP_CPU] = "cpu"
	};

	return names[cause];
}
