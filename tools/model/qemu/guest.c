#include "model/guest.h"

#include "model/events.h"
#include "model/qemu/qemu.h"

#define LEVEL_BITS  9
#define PTE_PRESENT BIT(0)
#define PTE_WRITE   BIT(1)
#define PTE_PCD	    BIT(4)
#define PTE_ACCESS  BIT(5)
#define PTE_DIRTY   BIT(6)
#define PTE_LARGE   BIT(7)
#define PTE_ADDRESS BITS(51, 12)

u64 guest_get_register(const struct cpu *cpu, enum reg reg)
{
	struct x86_state *state = cpu->qemu->state;

	if (reg == RIP)
		return state->eip;
	if (reg == RFLAGS)
		return state->eflags | qemu.cpu_cc_compute_all(cpu->qemu->regs, state->cc_op) |
		       (state->df & RFLAGS_DF);
	return cpu->qemu->regs[reg];
}

void guest_get_xmm(const struct cpu *cpu, unsigned number, u8 value[16])
{
	qemu_read_register(cpu->qemu, GDB_XMM0 + number, value, 16);
}

u64 guest_get_cr4(const struct cpu *cpu)
{
	u64 cr4 = 0;

	qemu_read_register(cpu->qemu, GDB_CR4, &cr4, sizeof(cr4));
	return cr4;
}

u8 guest_get_ring(const struct cpu *cpu)
{
	return cpu->qemu->state->hflags & HF_CPL ? RING_USER : RING_KERNEL;
}

bool guest_translate(const struct cpu *cpu, u64 address, struct mapping *mapping)
{
	u64 entry = 0;

	*mapping = (struct mapping){ address, PAGE_SHIFT, .writable = true, .accessed = true, .dirty = true };
	if (!(cpu->qemu->state->hflags & HF_LMA))
		return true; /* Only startup code runs outside long mode, and it has paging disabled. */

	unsigned shift = PAGE_SHIFT + LEVEL_BITS * (guest_get_cr4(cpu) & CR4_LA57 ? 5 : 4);

	qemu_read_register(cpu->qemu, GDB_CR3, &entry, sizeof(entry));
	do {
		shift -= LEVEL_BITS;
		const u64 index = (address >> shift) & make_low_mask(LEVEL_BITS);

		qemu_read_physical((entry & PTE_ADDRESS) + index * sizeof(entry), &entry, sizeof(entry));
		if (!(entry & PTE_PRESENT))
			return false;
		mapping->writable &= !!(entry & PTE_WRITE);
		mapping->accessed &= !!(entry & PTE_ACCESS);
	} while (shift > PAGE_SHIFT && !(entry & PTE_LARGE));

	mapping->physical = (entry & PTE_ADDRESS & ~make_low_mask(shift)) | (address & make_low_mask(shift));
	mapping->page_shift = shift;
	mapping->dirty = entry & PTE_DIRTY;
	mapping->uncached = entry & PTE_PCD;
	return true;
}

static bool copy_guest_memory(const struct cpu *cpu, u64 address, u8 *data, size_t size, bool write)
{
	while (size) {
		const size_t chunk_size = min_u64(size, PAGE_BYTES - (address & make_low_mask(PAGE_SHIFT)));
		struct mapping mapping;

		if (!guest_translate(cpu, address, &mapping))
			return false;
		if (write)
			qemu_write_physical(mapping.physical, data, chunk_size);
		else
			qemu_read_physical(mapping.physical, data, chunk_size);
		address += chunk_size;
		data += chunk_size;
		size -= chunk_size;
	}
	return true;
}

bool guest_read(const struct cpu *cpu, u64 address, void *data, size_t size)
{
	return copy_guest_memory(cpu, address, data, size, false);
}

bool guest_write(const struct cpu *cpu, u64 address, const void *data, size_t size)
{
	return copy_guest_memory(cpu, address, (void *)data, size, true);
}
