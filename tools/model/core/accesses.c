#include "model/core/accesses.h"

#include <glib.h>

#include "model/core/memory.h"
#include "model/core/tuning.h"
#include "model/guest.h"
#include "model/qemu/qemu.h"

struct accesses *accesses_create(const struct cpu *cpu, u32 *events)
{
	struct accesses *accesses = g_new(struct accesses, 1);

	*accesses = (struct accesses){ .cpu = cpu, .memory = memory_create(), .events = events };
	return accesses;
}

void accesses_destroy(struct accesses *accesses)
{
	memory_destroy(accesses->memory);
	g_free(accesses);
}

/* Reuses `access` for `address` and translates it. A repeated TLB hit on the same page needs no lookup. */
static inline void translate_access(struct accesses *accesses, struct access *access, u64 address)
{
	const bool is_repeated_hit =
		(address ^ access->address) < PAGE_BYTES && access->page_shift && !access->tlb_latency;

	access->physical += address - access->address;
	access->address = address;
	if (!is_repeated_hit)
		memory_translate(accesses->memory, accesses->cpu, access == &accesses->fetch, access,
				 accesses->events);
}

/* Simulates the TLB and cache lookups for `address`. A repeated L1 hit on the same line needs no lookup. */
static inline void simulate_access(struct accesses *accesses, struct access *access, u64 address)
{
	const bool is_repeated_hit =
		(address ^ access->address) < LINE_BYTES && access->page_shift && access->cache == LEVEL_L1;

	translate_access(accesses, access, address);
	if (!is_repeated_hit && access->page_shift)
		memory_access_caches(accesses->memory, access == &accesses->fetch, access, accesses->events);
}

static void flush_line(struct accesses *accesses, u64 address)
{
	translate_access(accesses, &accesses->data, address);
	if (accesses->data.page_shift)
		memory_flush_line(accesses->memory, accesses->data.physical);
	accesses->data.cache = LEVEL_MEMORY;
}

static void set_data_attributes(struct access *data, unsigned size, bool load, bool store, enum event event)
{
	data->size = size;
	data->load = load;
	data->store = store;
	data->locked = event == EV_LOCKED;
	data->prefetch = event == EV_PREFETCH;
}

static u64 get_operand_address(const struct cpu *cpu, const struct insn *insn)
{
	const struct operand *operand = &insn->operand;
	u64 address = operand->displacement + (operand->base == RIP ? insn->length : 0);

	if (operand->base != NO_REGISTER)
		address += guest_get_register(cpu, operand->base);
	if (operand->index != NO_REGISTER)
		address += guest_get_register(cpu, operand->index) << operand->scale;
	return address;
}

void accesses_fetch_block(struct accesses *accesses, const struct block *block, u64 rip)
{
	accesses->fetch.size = block->insns->length;
	for (u64 address = rip; address - rip < block->size; address = (address | (LINE_BYTES - 1)) + 1)
		simulate_access(accesses, &accesses->fetch, address);
}

void accesses_begin_block(struct accesses *accesses, const struct block *block, u64 rip)
{
	const struct insn *first = block->insns;

	accesses->accessor = NULL;
	accesses_fetch_block(accesses, block, rip);
	if (first->role != ROLE_CACHE_CONTROL)
		return;

	const u64 address = get_operand_address(accesses->cpu, first);

	if (first->event == EV_CLFLUSH) {
		flush_line(accesses, address);
		return;
	}
	accesses->accessor = first;
	set_data_attributes(&accesses->data, 1, true, false, EV_PREFETCH);
	simulate_access(accesses, &accesses->data, address);
}

static enum event get_access_event(bool load, bool store)
{
	return load && store ? EV_LOAD_STORE : store ? EV_STORE : EV_LOAD;
}

/* Merges a further access into the instruction's first one, so that the instruction counts only once. */
static NEVER_INLINE void merge_access(struct accesses *accesses, u64 address, unsigned size, bool store)
{
	struct access *data = &accesses->data;

	accesses->events[get_access_event(data->load, data->store)]--;
	data->load |= !store;
	data->store |= store;
	accesses->events[get_access_event(data->load, data->store)]++;
	if (address == data->address + data->size && data->size < LINE_BYTES)
		data->size += size; /* QEMU splits a vector access into several accesses. */
	if (address / LINE_BYTES != data->address / LINE_BYTES)
		simulate_access(accesses, &(struct access){ 0 }, address);
}

static NEVER_INLINE void decode_descriptor(struct access_descriptor *descriptor, u32 info)
{
	*descriptor = (struct access_descriptor){ info, 1 << qemu.qemu_plugin_mem_size_shift(info),
						  qemu.qemu_plugin_mem_is_store(info) };
}

void accesses_add_data_access(struct accesses *accesses, const struct insn *insn, u64 address, u32 info)
{
	struct access_descriptor *descriptor =
		&accesses->descriptors[hash_u64(info) >> (64 - DESCRIPTOR_CACHE_BITS)];

	if (descriptor->info != info)
		decode_descriptor(descriptor, info);
	if (accesses->accessor == insn) {
		merge_access(accesses, address, descriptor->size, descriptor->store);
		return;
	}
	const bool locked = insn->event == EV_LOCKED, load = !descriptor->store || locked,
		   store = descriptor->store || locked;

	accesses->accessor = insn;
	set_data_attributes(&accesses->data, descriptor->size, load, store, insn->event);
	accesses->events[get_access_event(load, store)]++;
	if (locked && address % LINE_BYTES + descriptor->size > LINE_BYTES)
		accesses->events[EV_SPLIT_LOCK]++;
	simulate_access(accesses, &accesses->data, address);
}

void accesses_roll_back(struct accesses *accesses, const struct insn *insn)
{
	u32 *count = &accesses->events[get_access_event(accesses->data.load, accesses->data.store)];

	/* An access that has already been flushed to the counters cannot be rolled back. */
	if (accesses->accessor == insn && !accesses->data.prefetch && *count)
		--*count;
}

void accesses_flush(struct accesses *accesses, bool include_caches)
{
	if (include_caches)
		memory_flush_core(accesses->memory);
	else
		memory_flush_tlbs(accesses->memory);
	accesses->fetch.address = accesses->data.address = 0; /* This disables the repeated-hit shortcut. */
}
