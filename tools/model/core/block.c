#include "model/core/block.h"

#include <glib.h>
#include <string.h>

#include "model/guest.h"

#define FETCH_BYTES 32

_Static_assert(EV_INSTRUCTIONS == 0 && EV_OPS == 1 && EV_CYCLES == 2 && EV_FETCHES == 3,
	       "common_events must overlay the first four values of enum event");

static void add_instruction(struct block *block, const struct insn *decoded)
{
	struct insn *insn = memcpy(&block->insns[block->count], decoded, sizeof(*insn));
	const u64 start = block->address + block->size;

	insn->offset = block->size;
	insn->ends_fetch =
		insn->branch != NO_EVENT || start / FETCH_BYTES != (start + insn->length) / FETCH_BYTES;
	insn->fused = block->count && insn->branch == EV_COND_NOT_TAKEN && insn[-1].role == ROLE_COMPARE;

	block->common += insn_get_common_events(insn);
	block->has_inner_cache_control |= block->count && insn->role == ROLE_CACHE_CONTROL;
	block->has_inner_tsx |= block->count && (insn->role == ROLE_XBEGIN || insn->role == ROLE_XABORT);
	block->is_simple &=
		(insn->role <= ROLE_COMPARE || insn->role == ROLE_CACHE_CONTROL) && insn->branch != EV_FAR;
	if (insn->event != NO_EVENT) {
		block->rare_events |= BIT(insn->event);
		block->rare_end = block->count + 1;
	}
	block->size += insn->length;
	block->count++;
}

static void set_exit_attributes(struct block *block)
{
	const struct insn *last = &block->insns[block->count - 1];
	const u64 bytes_to_page_end = PAGE_BYTES - (block->address + last->offset) % PAGE_BYTES;
	const bool direct = last->branch == EV_COND_NOT_TAKEN || last->branch == EV_JUMP;

	block->branch = last->branch;
	block->fused = last->fused;
	/*
	 * QEMU 7.2 reports the first bytes of an instruction that crosses a page boundary, but executes it in
	 * the next block.
	 */
	block->may_exit_early = last->role == ROLE_REP_STRING ||
				(block->count > 1 && bytes_to_page_end < MAX_INSTRUCTION_LENGTH);
	block->is_simple &= !block->may_exit_early;
	block->loops = block->is_simple && direct && last->operand.displacement == -block->size;
}

const struct block *block_intern(u64 address, const struct insn *insns, size_t count)
{
	static GMutex lock;
	static GHashTable *blocks;
	const size_t size = sizeof(struct block) + count * sizeof(*insns);
	struct block *block = g_malloc0(size);

	block->address = address;
	block->is_simple = true;
	for (size_t i = 0; i < count; i++)
		add_instruction(block, &insns[i]);
	set_exit_attributes(block);

	g_autoptr(GBytes) bytes = g_bytes_new_take(block, size);

	g_mutex_lock(&lock);
	if (!blocks)
		blocks = g_hash_table_new(g_bytes_hash, g_bytes_equal);
	const struct block *existing = g_hash_table_lookup(blocks, bytes);

	if (!existing)
		g_hash_table_insert(blocks, g_bytes_ref(bytes), block);
	g_mutex_unlock(&lock);
	return existing ? existing : block;
}
