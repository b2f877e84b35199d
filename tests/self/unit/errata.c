/* These cases test the consistency of the errata table, and the lookup of symptoms in it. */
#include "pmu/errata.h"

#include "case.h"
#include "pmu/amd/regs.h"
#include "pmu/intel/regs.h"

#define PMU(vendor, name, family_, model_, stepping_)                \
	(&(struct pmu){ .present = BITS(3, 0),                       \
			.cpu_info = { .architecture = ARCH_##vendor, \
				      .core = CORE_##name,           \
				      .family = (family_),           \
				      .model = (model_),             \
				      .stepping = (stepping_) } })
#define INTEL(name, model, stepping) PMU(INTEL, name, 6, model, stepping)

#define EXPLAIN(pmu, ...) erratum_explain(pmu, &(struct symptom){ __VA_ARGS__ })
#define COUNT_ERROR(pmu, code, umask, direction, size, ...)                                              \
	EXPLAIN(pmu, .field = FIELD_COUNT, .effect = EFFECT_##direction, .error = (size), .total = 1000, \
		.select = INTEL_EVENT(code, umask) | EVTSEL_ALL_RINGS, __VA_ARGS__)

CASE(defines_every_erratum_consistently)
{
	for (enum erratum_id id = 0; id < ERRATUM_COUNT; id++) {
		const struct erratum *erratum = &errata[id];

		assert_true(erratum->id && erratum->symptom && erratum->fields && erratum->effects);
		assert_non_null(erratum->listings);
		assert_non_null(erratum->listings->cpus);
		assert_int_equal(!strncmp(erratum->id, "amd_", 4), id < FIRST_INTEL_ERRATUM);
		assert_true(erratum->listings->vendor_id || erratum->source);
		assert_true(!erratum->trigger || erratum->conditions & WHEN_OWN_TRIGGER);
		assert_true(!erratum->is_sporadic || erratum->max_excess);
		assert_true(!erratum->is_avoided || (erratum->counters && erratum->workaround));
		assert_true(!erratum->max_percent || !(erratum->max_excess | erratum->max_deficit));
		assert_in_range(strlen(erratum->symptom), 1, 140);
		for (enum erratum_id other = 0; other < id; other++)
			assert_string_not_equal(erratum->id, errata[other].id);
	}
}

/* Returns a CPU that `match` lists, as CPUID identifies it. */
static struct cpu_info make_listed_cpu(const struct cpu_match *match)
{
	return (struct cpu_info){ .core = match->core,
				  .family = match->family,
				  .model = match->first_model,
				  .stepping = match->steppings ? find_first_bit(match->steppings) : 0,
				  .has_precise_retire = match->needs_precise_retire };
}

CASE(lists_each_listing_for_some_cpu)
{
	for (enum erratum_id id = 0; id < ERRATUM_COUNT; id++) {
		for_each_listing(listing, &errata[id]) {
			unsigned listed_count = 0;

			for_each_cpu_match(match, listing->cpus) {
				struct cpu_info cpu_info = make_listed_cpu(match);

				assert_true(match->first_model <= match->last_model);
				listed_count += erratum_is_listed(id, &cpu_info);
			}
			assert_true(listed_count > 0);
		}
	}
}

CASE(names_each_cpus_own_id)
{
	assert_string_equal(erratum_get_vendor_id(INTEL_ADL069, &INTEL(GRACEMONT, 0xb7, 1)->cpu_info),
			    "RPL055");
	assert_string_equal(erratum_get_vendor_id(INTEL_ADL069, &INTEL(CRESTMONT, 0xaa, 4)->cpu_info),
			    "MTL013");
	assert_string_equal(erratum_get_vendor_id(INTEL_BDM50, &INTEL(SKYLAKE, 0x5e, 3)->cpu_info), "SKL018");
	assert_null(erratum_get_vendor_id(INTEL_ADL069, &INTEL(GOLDEN_COVE, 0xb7, 1)->cpu_info));
}

CASE(extends_errata_only_to_models_without_a_document)
{
	assert_int_equal(erratum_match_cpu(INTEL_KBL115, &INTEL(SKYLAKE, 0x9e, 9)->cpu_info), ERRATUM_LISTED);
	assert_int_equal(erratum_match_cpu(INTEL_KBL115, &INTEL(SKYLAKE, 0x5e, 3)->cpu_info),
			 ERRATUM_UNLISTED);
	assert_int_equal(erratum_match_cpu(INTEL_KBL115, &INTEL(SKYLAKE, 0x55, 4)->cpu_info),
			 ERRATUM_SAME_GENERATION);
	assert_true(erratum_is_listed(AMD_1023, &PMU(AMD, ZEN1, 0x17, 1, 1)->cpu_info));
	assert_false(erratum_applies(AMD_1023, &PMU(AMD, ZEN1, 0x17, 1, 2)->cpu_info));
	assert_true(erratum_is_listed(AMD_580, &PMU(AMD, UNKNOWN, 0x14, 1, 0)->cpu_info));
	assert_false(erratum_applies(AMD_580, &PMU(AMD, UNKNOWN, 0x16, 0, 1)->cpu_info));
	assert_false(erratum_applies(AMD_580, &PMU(INTEL, UNKNOWN, 0x14, 1, 0)->cpu_info));
}

CASE(explains_only_listed_event_direction_condition_and_size)
{
	struct pmu *pmu = INTEL(GRACEMONT, 0x97, 2);

	assert_ptr_equal(
		COUNT_ERROR(pmu, 0xc4, 0xbf, EXCESS, 9, .conditions = WHEN_FAR_TRANSFER, .trigger_count = 9),
		&errata[INTEL_ADL069]);
	assert_null(COUNT_ERROR(pmu, 0xc4, 0xbf, EXCESS, 10, .conditions = WHEN_FAR_TRANSFER,
				.trigger_count = 9));
	assert_null(COUNT_ERROR(pmu, 0xc4, 0xf7, EXCESS, 1, .conditions = WHEN_FAR_TRANSFER));
	assert_null(COUNT_ERROR(pmu, 0xc4, 0xbf, DEFICIT, 1, .conditions = WHEN_FAR_TRANSFER));
	assert_null(COUNT_ERROR(pmu, 0xc4, 0xbf, EXCESS, 1));
	pmu->cpu_info.hypervisor = true;
	assert_non_null(COUNT_ERROR(pmu, 0xc4, 0xbf, EXCESS, 1, .conditions = WHEN_FAR_TRANSFER));
}

CASE(limits_errata_of_undocumented_size)
{
	struct pmu *pmu = INTEL(HASWELL, 0x3c, 3);

	assert_ptr_equal(COUNT_ERROR(pmu, 0xd0, 0x81, DEFICIT, 125), &errata[INTEL_HSD29]);
	assert_null(COUNT_ERROR(pmu, 0xd0, 0x81, DEFICIT, 126));
	assert_null(COUNT_ERROR(pmu, 0xd0, 0x81, DEFICIT, 1000));
	assert_ptr_equal(COUNT_ERROR(pmu, 0xc0, 0x00, EXCESS, 10), &errata[INTEL_HSD140]);
	assert_null(COUNT_ERROR(pmu, 0xc0, 0x00, EXCESS, 11));

	/* Eight counters mean that SMT is off. */
	pmu->present = BITS(7, 0);
	assert_null(COUNT_ERROR(pmu, 0xd0, 0x81, DEFICIT, 1));
}

CASE(explains_and_avoids_dead_counters_only_as_listed)
{
	struct pmu *pmu = INTEL(BROADWELL, 0x47, 1);
	struct symptom symptom = { .field = FIELD_COUNT,
				   .effect = EFFECT_DEFICIT,
				   .counters = BIT(4),
				   .select = INTEL_EVENT(0xc4, 0) | EVTSEL_USR,
				   .error = 9,
				   .total = 9 };

	assert_ptr_equal(erratum_explain(pmu, &symptom), &errata[INTEL_BDM126]);
	symptom.counters |= BIT(3);
	assert_null(erratum_explain(pmu, &symptom));
	assert_int_equal(erratum_filter_counters(pmu, symptom.select, BITS(7, 0)), BITS(3, 0));
	assert_int_equal(erratum_filter_counters(pmu, symptom.select | EVTSEL_OS, BITS(7, 0)), BITS(7, 0));
	assert_int_equal(erratum_filter_counters(INTEL(SKYLAKE, 0x5e, 3), symptom.select, BITS(7, 0)),
			 BITS(7, 0));
}

CASE(finds_sporadic_excess_by_event_and_counter)
{
	struct pmu *milan = PMU(AMD, ZEN3, 0x19, 1, 1), *haswell = INTEL(HASWELL, 0x3c, 3);

	assert_ptr_equal(erratum_find_sporadic_excess(milan, AMD_EVENT(0x1c7, 0), 0), &errata[AMD_1292]);
	assert_null(erratum_find_sporadic_excess(PMU(AMD, ZEN1, 0x17, 1, 1), AMD_EVENT(0x0c0, 0), 0));
	assert_null(erratum_find_sporadic_excess(milan, AMD_EVENT(0x0c6, 0), 0));
	assert_ptr_equal(erratum_find_sporadic_excess(haswell, 0xc0, FIXED(0)), &errata[INTEL_HSD143]);
	assert_null(erratum_find_sporadic_excess(haswell, 0xc0, 0));
}

CASE(selects_precise_retire_by_cpuid_and_never_excuses_its_counter)
{
	struct pmu *pmu = PMU(AMD, ZEN5, 0x1a, 2, 1);

	assert_int_equal(erratum_match_cpu(AMD_PREC_RET, &pmu->cpu_info), ERRATUM_SAME_GENERATION);
	pmu->cpu_info.has_precise_retire = true;
	assert_int_equal(erratum_match_cpu(AMD_PREC_RET, &pmu->cpu_info), ERRATUM_LISTED);
	assert_ptr_equal(erratum_find_sporadic_excess(pmu, 0xc0, 2), &errata[AMD_PREC_RET]);
	assert_null(erratum_find_sporadic_excess(pmu, 0xc0 | AMD_EVTSEL_EXACT_RETIRE, 2));
}
