/* Tests the detection of SME and SEV in the firmware's page tables. */
#include "cpu/page_table.h"

#include "case.h"

#define C_BIT	    51
#define LEVEL_COUNT 4
#define ADDRESS	    UINT64_C(0x8140603000)

static const struct cpuid sev_leaf = { .eax = BIT(1), .ebx = C_BIT | 1 << 6 };
static _Alignas(PAGE_SIZE) u64 tables[LEVEL_COUNT][PAGE_TABLE_ENTRIES];

static u64 *get_entry(unsigned level)
{
	return &tables[level][get_page_table_index(level, ADDRESS) % PAGE_TABLE_ENTRIES];
}

/* Maps ADDRESS with a leaf at `leaf_level`, and returns the value for CR3. */
static u64 build_tables(unsigned leaf_level)
{
	for (unsigned level = LEVEL_COUNT - 1; level > leaf_level; level--)
		*get_entry(level) = (u64)tables[level - 1] | PTE_PRESENT;
	*get_entry(leaf_level) = GIB | PTE_PRESENT | (leaf_level ? PTE_LARGE : 0);
	return (u64)tables[LEVEL_COUNT - 1];
}

CASE(the_c_bit_is_detected_at_every_level_for_every_page_size)
{
	for (unsigned leaf_level = 0; leaf_level < LEVEL_COUNT - 1; leaf_level++) {
		for (unsigned level = leaf_level; level < LEVEL_COUNT; level++) {
			u64 cr3 = build_tables(leaf_level);

			assert_false(is_mapping_encrypted(sev_leaf, cr3, LEVEL_COUNT - 1, ADDRESS));
			*get_entry(level) |= BIT(C_BIT);
			assert_true(is_mapping_encrypted(sev_leaf, cr3, LEVEL_COUNT - 1, ADDRESS));
		}
	}
}

CASE(the_c_bit_is_detected_in_cr3)
{
	assert_true(is_mapping_encrypted(sev_leaf, build_tables(0) | BIT(C_BIT), LEVEL_COUNT - 1, ADDRESS));
}

CASE(the_c_bit_is_an_address_bit_without_sme_or_sev)
{
	u64 cr3 = build_tables(0);

	*get_entry(0) |= BIT(C_BIT);
	assert_false(is_mapping_encrypted((struct cpuid){ .ebx = C_BIT }, cr3, LEVEL_COUNT - 1, ADDRESS));
}
