/* This file matches the cpuid= term of an event specification against a CPU. */
#include "pmu/event_spec.h"

#include "lib/number.h"

#define CORE_TYPE_DIGITS 8

static bool parse_hex(struct span text, u64 *value)
{
	*value = 0;
	for (size_t i = 0; i < text.length; i++) {
		if (parse_hex_digit(text.start[i]) == INVALID_DIGIT)
			return false;
		*value = *value << 4 | parse_hex_digit(text.start[i]);
	}
	return text.length && text.length <= CORE_TYPE_DIGITS;
}

/* Truncates `*text` at the first `separator`, and returns the text after the separator. */
static struct span split_suffix(struct span *text, char separator)
{
	size_t index = span_find(*text, separator);
	struct span suffix = span_skip(*text, min_u64(index + 1, text->length));

	text->length = index;
	return suffix;
}

/*
 * Clears `*matches` unless `range` (HEX, HEX..HEX or empty) includes `value`. Returns false on a syntax
 * error.
 */
static bool match_range(struct span range, u64 value, bool *matches)
{
	bool has_last = span_contains(range, '.');
	struct span last_text = split_suffix(&range, '.');
	u64 first, last;

	if (!range.length)
		return !has_last;
	if (!parse_hex(range, &first) || (has_last && !span_strip_prefix(&last_text, ".")) ||
	    !parse_hex(has_last ? last_text : range, &last))
		return false;
	*matches &= value >= first && value <= last;
	return true;
}

/* Items are [VENDOR-FAMILY-][MODELS][:STEPPINGS][@CORE_TYPE]. Vendor and family carry over to later items. */
bool event_spec_match_cpuid(struct span value, const struct cpu_info *cpu_info, bool *matches)
{
	const struct cpu_info cpu = cpu_info ? *cpu_info : (struct cpu_info){ 0 };
	bool family_matches = true;
	struct span item;

	*matches = !cpu_info;
	if (!value.length)
		return false;
	while (span_pop_item(&value, '+', &item)) {
		if (!item.length)
			return false;
		if (span_contains(item, '-')) {
			struct span vendor = item, family_text = split_suffix(&vendor, '-');
			u64 family;

			item = split_suffix(&family_text, '-');
			if (!parse_number(family_text, &family))
				return false;
			family_matches = span_equals(vendor, cpu.vendor) && family == cpu.family;
		}

		struct span core_type = split_suffix(&item, '@');
		struct span steppings = split_suffix(&item, ':');
		bool item_matches = family_matches;

		/* A two-digit value is the core type without the native model ID. */
		if (!match_range(item, cpu.model, &item_matches) ||
		    !match_range(steppings, cpu.stepping, &item_matches) ||
		    !match_range(core_type, core_type.length == 2 ? cpu.core_type >> 24 : cpu.core_type,
				 &item_matches))
			return false;
		*matches |= item_matches;
	}
	return true;
}
