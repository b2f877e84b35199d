/* Only the image, the heap and the devices in use are mapped, so that an invalid pointer faults. */
#include "cpu/paging.h"

#include "cpu/internal.h"
#include "cpu/page_table.h"

/*
 * The accessed and dirty bits are preset, so that no microcode assist sets them inside a measurement window.
 */
#define PTE_TABLE (PTE_PRESENT | PTE_WRITE | PTE_USER | PTE_ACCESSED)
#define PTE_PAGE  (PTE_PRESENT | PTE_ACCESSED | PTE_DIRTY)

#define LARGE_LEVEL 1

#define CPUID_EXTENDED_FEATURES 0x80000001
#define CPUID_NX		BIT(20)

/* Aliases use the last TiB of the lower canonical half, which is above every physical address in use. */
#define FIRST_ALIAS UINT64_C(0x7f0000000000)

/* linker/pmutest.ld defines these symbols. */
extern const u8 image_start[], text_start[], workload_start[], rodata_start[], data_start[], image_end[];

u64 *page_root;
static unsigned root_level;
static u64 no_execute;
static u64 next_alias = FIRST_ALIAS;

static u64 *alloc_page_table(void)
{
	return memory_alloc(PAGE_SIZE, PAGE_SIZE);
}

/*
 * Returns the table that `entry` points to, and allocates it if necessary. A large page is split into 512
 * small pages.
 */
static u64 *get_or_create_table(u64 *entry)
{
	u64 old_entry = __atomic_load_n(entry, __ATOMIC_ACQUIRE);

	if (!old_entry || old_entry & PTE_LARGE) {
		u64 *table = alloc_page_table();

		for (unsigned i = 0; old_entry && i < PAGE_TABLE_ENTRIES; i++)
			table[i] = (old_entry & ~PTE_LARGE) + i * PAGE_SIZE;
		if (__atomic_compare_exchange_n(entry, &old_entry, (u64)table | PTE_TABLE, false,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			return table;
	}
	return (u64 *)(old_entry & PTE_ADDRESS);
}

/*
 * Returns the level of the root table. CR4.LA57 cannot change in long mode, so the firmware's setting is
 * preserved.
 */
unsigned paging_get_root_level(void)
{
	return read_cr4() & CR4_LA57 ? 4 : 3;
}

static u64 *get_or_create_entry(u64 address, unsigned target_level)
{
	u64 *table = page_root;

	for (unsigned level = root_level;; level--) {
		u64 *entry = &table[get_page_table_index(level, address) % PAGE_TABLE_ENTRIES];

		if (level == target_level)
			return entry;
		table = get_or_create_table(entry);
	}
}

static void map_range(u64 address, u64 physical, size_t size, unsigned flags, u64 caching)
{
	bool is_large = flags & PAGE_LARGE;
	u64 page = is_large ? LARGE_PAGE_SIZE : PAGE_SIZE;
	u64 bits = PTE_PAGE | caching | (is_large ? PTE_LARGE : 0) | (flags & PAGE_USER ? PTE_USER : 0) |
		   (flags & PAGE_WRITE ? PTE_WRITE : 0) | (flags & PAGE_EXEC ? 0 : no_execute);
	u64 *entry = NULL;

	for (u64 offset = 0; offset < size; offset += page, entry++) {
		if ((u64)entry % PAGE_SIZE == 0)
			entry = get_or_create_entry(address + offset, is_large ? LARGE_LEVEL : 0);
		*entry = (physical + (flags & PAGE_REPEAT ? 0 : offset)) | bits;
	}
}

void paging_map_identity(u64 address, size_t size, unsigned flags)
{
	map_range(address, address, size, flags, 0);
}

void paging_unmap(u64 address, size_t size)
{
	for (u64 offset = 0; offset < size; offset += PAGE_SIZE)
		*get_or_create_entry(address + offset, 0) = 0;
}

void paging_map_device(u64 address, size_t size)
{
	u64 first_page = address & -PAGE_SIZE;

	map_range(first_page, first_page, address + size - first_page, PAGE_WRITE, PTE_PCD);
}

void *paging_map_alias(const void *memory, size_t size, unsigned flags)
{
	u64 reserved_size = align_up(size, LARGE_PAGE_SIZE) + LARGE_PAGE_SIZE;
	u64 address = __atomic_fetch_add(&next_alias, reserved_size, __ATOMIC_RELAXED);

	map_range(address, (u64)memory, size, flags, 0);
	return (void *)address;
}

static bool is_mapped(u64 address)
{
	unsigned level = paging_get_root_level();

	if (get_page_table_index(level, address) >= PAGE_TABLE_ENTRIES / 2) /* not in the lower half */
		return false;
	return walk_page_table(read_cr3(), level, address, 0) & PTE_PRESENT;
}

const void *read_mapped(u64 address, size_t size)
{
	if (address + size < address)
		return NULL;
	for (u64 page = address & -PAGE_SIZE; page < address + size; page += PAGE_SIZE) {
		if (!is_mapped(page))
			return NULL;
	}
	return (const void *)address;
}

u64 get_image_base(void)
{
	return (u64)image_start;
}

bool image_contains(u64 address)
{
	return address >= (u64)image_start && address < (u64)image_end;
}

bool paging_has_nx(void)
{
	return no_execute;
}

static void map_section(const u8 *start, const u8 *end, unsigned flags)
{
	paging_map_identity((u64)start, (u64)end - (u64)start, flags);
}

void paging_init(const struct machine *machine)
{
	root_level = paging_get_root_level();
	no_execute = cpuid(CPUID_EXTENDED_FEATURES, 0).edx & CPUID_NX ? PTE_NX : 0;
	page_root = alloc_page_table();

	paging_map_identity(machine->heap.start, machine->heap.size, PAGE_WRITE | PAGE_LARGE);
	map_section(text_start, workload_start, PAGE_EXEC);
	map_section(workload_start, rodata_start, PAGE_EXEC | PAGE_USER);
	map_section(rodata_start, data_start, 0);
	map_section(data_start, image_end, PAGE_WRITE);
}
