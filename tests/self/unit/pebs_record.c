/* These tests check PEBS parsing and attribution on records that are built from the SDM's offsets. */
#include "case.h"

#include <string.h>

#include "pmu/intel/pebs_record.h"

#define ROUNDS 2000

static u64 get_random_word(void)
{
	static u64 state = 0x5eed;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state;
}

/* Allocates exactly `size` random bytes, so that AddressSanitizer detects a read past the end. */
static u64 *create_random_record(size_t size)
{
	u64 *words = malloc(size ? size : 1);

	for (size_t i = 0; i < size / sizeof(u64); i++)
		words[i] = get_random_word();
	return words;
}

#define AT(offset) words[(offset) / sizeof(u64)]

CASE(parses_legacy_fields_at_sdm_offsets)
{
	static const size_t sizes[] = { [1] = 176, [2] = 192, [3] = 200 };

	for (unsigned format = 1; format <= 3; format++) {
		u64 *words = create_random_record(sizes[format]);
		struct pebs_sample sample;

		assert_int_equal(pebs_parse_record(format, words, sizes[format] - 1, &sample), 0);
		assert_int_equal(pebs_parse_record(format, words, sizes[format], &sample), sizes[format]);
		assert_int_equal(sample.ip, format == 1 ? AT(0x08) : AT(0xb0));
		assert_int_equal(sample.tsc, format == 3 ? AT(0xc0) : 0);
		assert_int_equal(sample.status, AT(0x90));
		assert_int_equal(sample.memory.data_address, AT(0x98));
		assert_int_equal(sample.gprs.rflags, AT(0x00));
		assert_int_equal(sample.gprs.rbx, AT(0x18));
		assert_int_equal(sample.gprs.rcx, AT(0x20));
		assert_int_equal(sample.gprs.rdx, AT(0x28));
		assert_int_equal(sample.gprs.rsi, AT(0x30));
		assert_int_equal(sample.gprs.rdi, AT(0x38));
		assert_int_equal(sample.gprs.rbp, AT(0x40));
		assert_int_equal(sample.gprs.rsp, AT(0x48));
		assert_memory_equal(&sample.gprs.r8, &AT(0x50), 8 * sizeof(u64));
		free(words);
	}
}

CASE(parses_consecutive_adaptive_groups)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		u64 groups = get_random_word() & 0x1f00000f, entries = groups & 8 ? (groups >> 24) + 1 : 0;
		size_t gprs = groups & 1 ? 64 : 32, xmms = gprs + (groups & 2 ? 144 : 0);
		size_t lbr = xmms + (groups & 4 ? 256 : 0), size = lbr + 24 * entries;
		u64 *words = create_random_record(size);
		struct pebs_sample sample;

		words[0] = (u64)size << 48 | (get_random_word() & 0xffff) << 32 | groups;
		assert_int_equal(pebs_parse_record(4 + round % 3, words, size - 1, &sample), 0);
		assert_int_equal(pebs_parse_record(4 + round % 3, words, size, &sample), size);
		assert_int_equal(sample.ip, AT(0x08));
		assert_int_equal(sample.status, AT(0x10));
		assert_int_equal(sample.tsc, AT(0x18));
		assert_int_equal(sample.memory.data_address, groups & 1 ? AT(32) : 0);
		assert_int_equal(sample.gprs.rbx, groups & 2 ? AT(gprs + 40) : 0);
		assert_ptr_equal(sample.xmms, groups & 4 ? &AT(xmms) : NULL);
		assert_ptr_equal(sample.lbr, groups & 8 ? &AT(lbr) : NULL);
		assert_int_equal(sample.lbr_entries, entries);

		words[0] += BIT(48 + 3);
		assert_int_equal(pebs_parse_record(4, words, size, &sample), 0);
		free(words);
	}
}

CASE(parses_random_data_within_bounds)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		size_t size = get_random_word() % 64 * sizeof(u64);
		u64 *words = create_random_record(size);
		struct pebs_sample sample;

		if (size && round % 2) /* Every second record gets a consistent header. */
			words[0] = pebs_get_record_size(4, (u32)words[0]) << 48 | (u32)words[0];
		assert_in_range(pebs_parse_record(1 + round % 6, words, size, &sample), 0, size);
		free(words);
	}
}

/*
 * The status snapshot contains the owner, other armed counters and non-PEBS overflows. According to one
 * source, it may also contain no PEBS counter.
 */
CASE(attributes_snapshot_only_if_unambiguous)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		u64 owner = BIT(get_random_word() % 4), enabled = owner | (get_random_word() & 0xf);
		u64 armed = get_random_word() & enabled & ~owner, non_pebs = get_random_word() & ~enabled;
		unsigned format = 1 + round % 2;

		assert_int_equal(pebs_get_owners(format, owner | armed | non_pebs, enabled),
				 armed ? 0 : owner);
		assert_int_equal(pebs_get_owners(format, non_pebs, enabled), enabled == owner ? owner : 0);
	}
}

CASE(attributes_record_to_all_applicable_counters)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		u64 enabled = get_random_word(), owners = get_random_word() & enabled;

		assert_int_equal(
			pebs_get_owners(3 + round % 4, owners | (get_random_word() & ~enabled), enabled),
			owners);
	}
	assert_int_equal(pebs_get_owners(3, 0, BIT(1)), 0);
}

static size_t get_reset_offset(unsigned format, unsigned counter)
{
	return offsetof(struct ds_area, pebs_reset) + sizeof(u64) * pebs_get_reset_index(format, counter);
}

CASE(computes_reset_offsets_for_each_format)
{
	assert_int_equal(get_reset_offset(3, 3), 0x58);
	assert_int_equal(get_reset_offset(6, 9), 0x88);
	assert_int_equal(get_reset_offset(4, 32), 0x80);
	assert_int_equal(get_reset_offset(5, 32), 0x140);
	assert_int_equal(get_reset_offset(6, 38), 0x170);
}
