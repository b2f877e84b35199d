#include "model/intel/pebs_buffer.h"

#include <inttypes.h>

#include "model/guest.h"

FAULT(threshold_late, "pebs-threshold-late", "haswell",
      "the interrupt comes when the index has passed the threshold, not when it reaches it");
FAULT(overruns, "pebs-overruns-maximum", "skylake", "one more record is written at the absolute maximum");
FAULT(stops_short, "pebs-stops-short", "icelake", "the last record that fits the buffer is not written");
FAULT(index_skews, "pebs-index-skewed", "icelake",
      "an assist advances the index by eight bytes more than it wrote");
FAULT(reset_bit_lost, "pebs-reset-bit-lost", "skylake", "bit 5 of a reset value is loaded as 0");
FAULT(reset_of_neighbour, "pebs-reset-of-neighbour", "haswell",
      "PMC3 is reloaded with the reset value of PMC2");
FAULT(reset_legacy_offsets, "pebs-fixed-reset-old-slot", "lunarlake",
      "fixed counters are reloaded from the reset value offsets of format 4");

/*
 * Returns false if either end of the range is not mapped writable. An assist cannot take a page fault or set
 * accessed and dirty bits, so both cases are reported as misuse.
 */
static bool validate_mapping(const struct cpu *cpu, const char *region_name, u64 address, size_t size)
{
	const u64 ends[] = { address, address + size - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct mapping page;

		if (!address || !guest_translate(cpu, ends[i], &page) || !page.writable) {
			report_misuse(cpu, "the %s at 0x%" PRIx64 " is not mapped for writing", region_name,
				      ends[i]);
			return false;
		}
		if (!page.accessed || !page.dirty)
			report_misuse(cpu, "the page of the %s at 0x%" PRIx64 " is not accessed and dirty",
				      region_name, ends[i]);
	}
	return true;
}

static bool has_space_for_record(const struct cpu *cpu, const struct ds_area *ds, size_t size)
{
	if (ds->pebs_index < ds->pebs_base || ds->pebs_index > ds->pebs_maximum)
		return false;
	if (is_injected(cpu, &stops_short))
		size *= 2;
	return is_injected(cpu, &overruns) ||
	       ds->pebs_maximum - ds->pebs_index >= size + get_seeded_choice("pebs-maximum-is-exclusive", 2);
}

enum store_result pebs_store_record(struct cpu *cpu, u64 ds_area, const struct pebs_bytes *record)
{
	size_t header_size = offsetof(struct ds_area, pebs_reset);
	struct ds_area ds;

	if (!validate_mapping(cpu, "DS area", ds_area, header_size) ||
	    !guest_read(cpu, ds_area, &ds, header_size))
		return BUFFER_UNUSABLE;
	if (!has_space_for_record(cpu, &ds, record->size))
		return BUFFER_FULL;
	if (!validate_mapping(cpu, "PEBS buffer", ds.pebs_index, record->size))
		return BUFFER_UNUSABLE;
	guest_write(cpu, ds.pebs_index, record->data, record->size);
	ds.pebs_index += record->size + (is_injected(cpu, &index_skews) ? sizeof(u64) : 0);
	guest_write(cpu, ds_area + offsetof(struct ds_area, pebs_index), &ds.pebs_index,
		    sizeof(ds.pebs_index));
	return ds.pebs_index >= ds.pebs_threshold + is_injected(cpu, &threshold_late) ? STORED_AT_THRESHOLD
										      : STORED;
}

u64 pebs_get_reset_value(struct cpu *cpu, u64 ds_area, unsigned counter_index)
{
	bool wide =
		pebs_get_format(cpu) >= PEBS_FORMAT_WIDE_RESET && !is_injected(cpu, &reset_legacy_offsets);
	unsigned reset_index = counter_index - (counter_index == 3 && is_injected(cpu, &reset_of_neighbour));
	u64 value;

	if (counter_index >= FIRST_FIXED_COUNTER)
		reset_index = (wide ? DS_GENERAL_RESETS_WIDE : DS_GENERAL_RESETS) + counter_index -
			      FIRST_FIXED_COUNTER;
	if (!guest_read(cpu, ds_area + offsetof(struct ds_area, pebs_reset) + reset_index * sizeof(value),
			&value, sizeof(value)))
		return 0;
	if (is_injected(cpu, &reset_bit_lost))
		value &= ~BIT(5);
	return value & make_low_mask(get_counter_width(intel_get_pmu_info(cpu), counter_index));
}

REQUIRE_FOR_FILE(has_pebs(cpu), "Intel PEBS");
REQUIRE(intel_get_pmu_info(cpu)->pebs_counters &BIT(3), "PEBS on counter 3", &reset_of_neighbour);
REQUIRE(pebs_get_format(cpu) >= PEBS_FORMAT_WIDE_RESET, "PEBS format 5 or later", &reset_legacy_offsets);
