/* Defines the format of long-mode page tables, and walks tables that are identity-mapped. */
#pragma once

#include "cpu/memory.h"
#include "cpu/x86.h"

#define PTE_PRESENT  BIT(0)
#define PTE_WRITE    BIT(1)
#define PTE_USER     BIT(2)
#define PTE_PCD	     BIT(4) /* uncached, unless the firmware's MTRRs combine writes */
#define PTE_ACCESSED BIT(5)
#define PTE_DIRTY    BIT(6)
#define PTE_LARGE    BIT(7)
#define PTE_ADDRESS  BITS(51, 12)
#define PTE_NX	     BIT(63)

#define INDEX_BITS	   9
#define PAGE_TABLE_ENTRIES 512

#define CPUID_AMD_ENCRYPTION  0x8000001f
#define ENCRYPTION_SME_OR_SEV BITS(1, 0) /* EAX */
#define ENCRYPTION_C_BIT      BITS(5, 0) /* EBX */

/*
 * Returns the index of `address` among all entries of `level`. Level 0 contains the entries of 4 KiB pages.
 */
static inline u64 get_page_table_index(unsigned level, u64 address)
{
	return address / PAGE_SIZE >> INDEX_BITS * level;
}

/*
 * Returns the last entry of the walk for `address`: a leaf, a non-present entry, or the first value with a
 * bit of `stop_mask` set, which may be `cr3`.
 */
static inline u64 walk_page_table(u64 cr3, unsigned level, u64 address, u64 stop_mask)
{
	u64 entry = cr3;

	while (!(entry & stop_mask)) {
		entry = ((
			const u64 *)(entry &
				     PTE_ADDRESS))[get_page_table_index(level, address) % PAGE_TABLE_ENTRIES];
		if (!(entry & PTE_PRESENT) || entry & PTE_LARGE || !level--)
			break;
	}
	return entry;
}

/* `leaf` is CPUID_AMD_ENCRYPTION. edk2 sets the C-bit in the table entries, and leaves it clear in CR3. */
static inline bool is_mapping_encrypted(struct cpuid leaf, u64 cr3, unsigned level, u64 address)
{
	unsigned c_bit = FIELD_GET(ENCRYPTION_C_BIT, leaf.ebx);

	if (!(leaf.eax & ENCRYPTION_SME_OR_SEV) || c_bit < 32)
		return false;
	return walk_page_table(cr3, level, address, BIT(c_bit)) & BIT(c_bit);
}
