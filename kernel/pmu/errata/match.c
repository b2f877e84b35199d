/* These functions decide whether a CPU has an erratum, and under which id. */
#include "pmu/errata.h"

static bool is_same_generation(const struct cpu_match *match, const struct cpu_info *cpu_info)
{
	return match->core && match->core == cpu_info->core;
}

static bool is_cpu_matched(const struct cpu_match *match, const struct cpu_info *cpu_info)
{
	if (match->needs_precise_retire)
		return cpu_info->has_precise_retire;
	if (match->core != cpu_info->core || (match->family && match->family != cpu_info->family))
		return false;
	if (match->last_model &&
	    (cpu_info->model < match->first_model || cpu_info->model > match->last_model))
		return false;
	return !match->steppings || match->steppings & BIT(cpu_info->stepping);
}

static bool is_cpu_documented(const struct cpu_info *cpu_info)
{
	for (size_t i = 0; documented_cpus[i]; i++)
		for_each_cpu_match(match, documented_cpus[i])
			if (is_cpu_matched(match, cpu_info))
				return true;
	return false;
}

/* A family number is unique only within one architecture. The table has AMD's rows first. */
static bool is_row_relevant(enum erratum_id id, const struct cpu_info *cpu_info)
{
	if (cpu_info->architecture == (id < FIRST_INTEL_ERRATUM ? ARCH_INTEL : ARCH_AMD))
		return false;
	return erratum_has_core_type(&errata[id], cpu_info);
}

/* Returns the match of erratum `id`, and sets `vendor_id` from the listing that decided it. */
static enum erratum_match find_listing(enum erratum_id id, const struct cpu_info *cpu_info,
				       const char **vendor_id)
{
	enum erratum_match result = ERRATUM_UNLISTED;

	if (!is_row_relevant(id, cpu_info))
		return result;
	for_each_listing(listing, &errata[id]) {
		for_each_cpu_match(match, listing->cpus) {
			if (is_cpu_matched(match, cpu_info)) {
				*vendor_id = listing->vendor_id ?: *vendor_id;
				return match->fixed_in_microcode &&
						       cpu_info->microcode >= match->fixed_in_microcode
					       ? ERRATUM_FIXED_BY_MICROCODE
					       : ERRATUM_LISTED;
			}
			if (!result && is_same_generation(match, cpu_info) && !is_cpu_documented(cpu_info)) {
				*vendor_id = listing->vendor_id;
				result = ERRATUM_SAME_GENERATION;
			}
		}
	}
	return result;
}

enum erratum_match erratum_match_cpu(enum erratum_id id, const struct cpu_info *cpu_info)
{
	const char *vendor_id = NULL;

	return find_listing(id, cpu_info, &vendor_id);
}

const char *erratum_get_vendor_id(enum erratum_id id, const struct cpu_info *cpu_info)
{
	const char *vendor_id = NULL;

	find_listing(id, cpu_info, &vendor_id);
	return vendor_id;
}
