#include "model/core/retire.h"

#include "model/core/condition.h"
#include "model/guest.h"
#include "model/machine/units.h"

enum event retire_get_branch_type(const struct stream *stream, const struct insn *insn, u64 next)
{
	if (insn->role == ROLE_BRANCH_TO_NEXT)
		return EV_COND_NOT_TAKEN + is_condition_true(insn->condition,
							     guest_get_register(stream->cpu, RFLAGS),
							     guest_get_register(stream->cpu, RCX));
	return insn->branch +
	       (insn->branch == EV_COND_NOT_TAKEN && next != stream->rip + stream->block->size);
}

static struct branch describe_branch(const struct stream *stream, const struct insn *insn, u8 ring, u64 next)
{
	return (struct branch){
		.kind = retire_get_branch_type(stream, insn, next),
		.from = stream->rip + insn->offset,
		.to = next,
		.from_ring = ring,
		.to_ring = guest_get_ring(stream->cpu),
		.mispredicted = stream->mispredicted,
		.fused = insn->fused,
		.fused_from = insn != stream->block->insns ? stream->rip + insn[-1].offset : 0,
	};
}

struct retired retire_describe_instruction(const struct stream *stream, const struct insn *insn, u64 next)
{
	struct retired retired = {
		.rip = stream->rip + insn->offset,
		.next_rip = next,
		.length = insn->length,
		.ring = stream->timeline.ring,
		.ops = insn->ops,
		.is_branch = insn->branch != NO_EVENT,
	};

	if (retired.is_branch)
		retired.branch = describe_branch(stream, insn, retired.ring, next);
	if (stream->accesses)
		retired.fetch = stream->accesses->fetch;
	if (stream->accesses && stream->accesses->accessor == insn)
		retired.data = stream->accesses->data;
	return retired;
}

static void count_instruction(struct stream *stream, const struct insn *insn)
{
	add_common_events(stream, insn_get_common_events(insn));
	if (insn->event != NO_EVENT)
		stream->timeline.pending[insn->event] += insn->amount;
	if (insn->role == ROLE_FLUSH_TLB && stream->accesses)
		accesses_flush(stream->accesses, false);
}

void retire_instructions_before(struct stream *stream, unsigned position)
{
	const struct block *block = stream->block;

	/* In the common case, all instructions but the last are counted from the block's totals. */
	if (!stream->done && position + 1 == block->count && block->is_simple && !block->rare_end) {
		add_common_events(stream, block->common - insn_get_common_events(&block->insns[position]));
		stream->done = position;
	}
	for (; stream->done < position; stream->done++)
		count_instruction(stream, &block->insns[stream->done]);
}

static void flush_loop_cache(struct stream *stream)
{
	if (!stream->loop_cache.expected)
		return;
	const struct loop_block *running =
		loop_cache_finish(&stream->loop_cache, stream->timeline.pending, stream->predictor);

	stream->block = running->block;
	stream->rip = running->rip;
	if (stream->accesses && !stream->loop_cache.has_cache_control)
		accesses_fetch_block(stream->accesses, stream->block,
				     stream->rip); /* The loop cache skipped the fetches. */
}

/* Returns how many of the block's instructions executed, given the current address `next`. */
static unsigned count_executed_instructions(const struct stream *stream, u64 next)
{
	const struct block *block = stream->block;

	/*
	 * The instruction at the truncation point may have been executed by the model, or by QEMU without a
	 * callback (for MMIO).
	 */
	if (stream->truncated)
		return stream->end + (next != stream->rip + block->insns[stream->end].offset);
	return block->count -
	       (block->may_exit_early && next == stream->rip + block->insns[block->count - 1].offset);
}

static void retire_last_instruction(struct stream *stream, const struct insn *insn, u64 next)
{
	const enum event kind = retire_get_branch_type(stream, insn, next);

	stream->mispredicted = false;
	if (kind < EV_FAR)
		predict_branch(stream, stream->block, kind, next);
	if (kind != NO_EVENT && kind != EV_COND_NOT_TAKEN &&
	    (stream->timeline.watch_flags & WATCH_BRANCHES)) {
		const struct branch branch = describe_branch(stream, insn, stream->timeline.ring, next);

		CALL_WATCHERS(stream->cpu, WATCH_BRANCHES, branch, &branch);
	}
	if (stream->timeline.watch_flags & WATCH_STEPS) {
		const struct retired retired = retire_describe_instruction(stream, insn, next);

		CALL_WATCHERS(stream->cpu, WATCH_STEPS, step, &retired);
	}
	count_instruction(stream, insn);
	stream->timeline.pending[EV_FUSED] += insn->fused;
	if (kind != NO_EVENT)
		stream->timeline.pending[kind]++;
}

const struct insn *retire_remaining_instructions(struct stream *stream, u64 next)
{
	flush_loop_cache(stream);
	if (!stream->block)
		return NULL;
	const struct insn *insns = stream->block->insns;
	const unsigned end = count_executed_instructions(stream, next);

	if (end < stream->block->count && insns[end].role == ROLE_REP_STRING)
		stream->timeline.pending[EV_CYCLES]++;
	else if (end < stream->block->count && stream->accesses)
		accesses_roll_back(stream->accesses, &insns[end]);
	if (end <= stream->done)
		return end ? &insns[end - 1] : NULL;
	retire_instructions_before(stream, end - 1);
	retire_last_instruction(stream, &insns[end - 1], next);
	return &insns[end - 1];
}

void retire_truncate_at_eip(struct stream *stream)
{
	flush_loop_cache(stream);
	if (!stream->block || stream->truncated)
		return;
	for (unsigned i = stream->done; i < stream->block->count; i++) {
		if (stream->rip + stream->block->insns[i].offset == *stream->eip) {
			stream->truncated = true;
			stream->end = i;
			stream->is_simple = false;
			return;
		}
	}
}
