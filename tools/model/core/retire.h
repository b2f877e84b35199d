/*
 * Tracks one CPU's position in its instruction stream and counts the retired instructions. The parameter
 * `next` is always the address of the next instruction to execute.
 */
#pragma once

#include "model/core/accesses.h"
#include "model/core/loop_cache.h"
#include "model/core/timeline_state.h"

#define MISPREDICT_CYCLES 16

struct stream {
	const u64 *eip;
	const struct block *block; /* running or just completed block; NULL after a delivery */
	u64 rip;		   /* address of `block` */
	bool is_simple;		   /* The block can be counted from its totals alone. */
	bool truncated;		   /* QEMU exited the block at instruction `end`. */
	bool mispredicted;
	u16 done, end; /* numbers of counted and of executed instructions */
	unsigned variant;
	unsigned blocks_until_loop_search; /* countdown to the next attempt to record a loop */
	bool recording_loop;		   /* The next blocks are recorded in the loop cache. */
	struct cpu *cpu;
	struct predictor *predictor;
	struct accesses *accesses; /* NULL unless memory is simulated */
	struct timeline timeline;
	struct loop_cache loop_cache;
} __attribute__((aligned(256)));

static ALWAYS_INLINE void add_common_events(struct stream *stream, common_events events)
{
	*(common_events *)stream->timeline.pending += events;
}

/* Returns whether a branch of type `kind` needs a direction or target prediction. */
static ALWAYS_INLINE bool needs_prediction(enum event kind)
{
	return BIT(kind) & (EVS_CONDITIONAL | EVS(INDIRECT_JUMP) | EVS(INDIRECT_CALL));
}

/* Predicts the near branch that ends `block` and went to `to`, and counts any misprediction. */
static ALWAYS_INLINE void predict_branch(struct stream *stream, const struct block *block, enum event kind,
					 u64 to)
{
	static const u8 misprediction_events[] = {
		[EV_COND_NOT_TAKEN] = EV_MISSED_NOT_TAKEN,
		[EV_COND_TAKEN] = EV_MISSED_TAKEN,
		[EV_INDIRECT_JUMP] = EV_MISSED_JUMP,
		[EV_INDIRECT_CALL] = EV_MISSED_CALL,
		[EV_RETURN] = EV_MISSED_RETURN,
	};
	const u64 fall_through = stream->rip + block->size;

	if (is_call(kind))
		predictor_push_return(stream->predictor, fall_through);
	if (kind == EV_RETURN)
		stream->mispredicted = predictor_pop_return(stream->predictor, to);
	else
		stream->mispredicted = needs_prediction(kind) &&
				       predictor_resolve_branch(stream->predictor, fall_through, to);
	if (stream->mispredicted) {
		stream->timeline.pending[misprediction_events[kind]]++;
		add_cycles(stream->timeline.pending, MISPREDICT_CYCLES);
	}
}

/* Counts the running block's instructions before `position`, which excludes its last instruction. */
void retire_instructions_before(struct stream *stream, unsigned position);

/*
 * Counts the block's remaining executed instructions. Returns the last retired one, or NULL if none retired.
 */
const struct insn *retire_remaining_instructions(struct stream *stream, u64 next);

/* Records that execution left the block at EIP, if EIP is the address of one of its instructions. */
void retire_truncate_at_eip(struct stream *stream);

/* For both functions, `insn` must be the last retired instruction. */
enum event retire_get_branch_type(const struct stream *stream, const struct insn *insn, u64 next);
struct retired retire_describe_instruction(const struct stream *stream, const struct insn *insn, u64 next);
