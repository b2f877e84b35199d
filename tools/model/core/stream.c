#include "model/core/stream.h"

#include "model/core/retire.h"
#include "model/guest.h"
#include "model/machine/machine.h"
#include "model/machine/units.h"
#include "model/qemu/qemu.h"

#define DELIVERY_CYCLES 200
#define DELIVERY_OPS	40

/* This is a prime, so that successive searches start at different blocks of a loop. */
#define LOOP_SEARCH_INTERVAL  509
#define MIN_LOOP_CACHE_CYCLES 256 /* The loop cache saves no time if the deadline is closer than this. */

static struct stream streams[MAX_CPUS];

unsigned stream_get_variant(const struct cpu *cpu)
{
	return streams[cpu->index].variant;
}

static void select_variant(struct stream *stream, unsigned variant)
{
	qemu_select_variant(stream->cpu->qemu, stream->variant, variant, variant & VARIANT_STEPS);
	stream->variant = variant;
	if (!(variant & VARIANT_MEMORY))
		g_clear_pointer(&stream->accesses, accesses_destroy);
	else if (!stream->accesses)
		stream->accesses = accesses_create(stream->cpu, stream->timeline.pending);
}

void stream_reset(struct cpu *cpu)
{
	struct stream *stream = &streams[cpu->index];

	stream->cpu = cpu;
	select_variant(stream, 0);
	g_free(stream->predictor);
	*stream = (struct stream){ .cpu = cpu,
				   .eip = &cpu->qemu->state->eip,
				   .predictor = g_new0(struct predictor, 1) };
	cpu->timeline = &stream->timeline;
}

/*
 * Counts the pending events and fires the due timers. The CPU must be at an instruction boundary, with its
 * registers in memory. Returns whether a timer fired.
 */
static bool process_pending_events(struct stream *stream, const struct insn *last, u64 next)
{
	struct cpu *cpu = stream->cpu;

	timeline_flush_events(cpu);
	const bool fire = last && timeline_has_due_timer(cpu);

	if (fire) {
		const struct retired retired = retire_describe_instruction(stream, last, next);

		timeline_fire_timers(cpu, &retired);
	}
	stream->block = NULL;
	stream->is_simple = stream->recording_loop = false;
	timeline_enter_ring(cpu, guest_get_ring(cpu));
	timeline_wake(cpu);
	return fire;
}

/* Returns whether the model needs the registers at an instruction inside `block`. */
static ALWAYS_INLINE bool needs_single_step(const struct stream *stream, const struct block *block)
{
	return block->has_inner_tsx || (block->has_inner_cache_control && stream->accesses);
}

static ALWAYS_INLINE void begin_block(struct stream *stream, const struct block *block, u64 rip)
{
	stream->block = block;
	stream->rip = rip;
	stream->is_simple =
		block->is_simple && !(stream->timeline.watch_flags & (WATCH_BRANCHES | WATCH_STEPS));
	stream->truncated = false;
	stream->done = 0;
	if (stream->accesses)
		accesses_begin_block(stream->accesses, block, rip);
}

static bool can_use_loop_cache(const struct stream *stream)
{
	return stream->is_simple && is_before_deadline(&stream->timeline, MIN_LOOP_CACHE_CYCLES);
}

/* Starts recording a loop at the running block. */
static NEVER_INLINE void start_loop_search(struct stream *stream)
{
	loop_cache_clear(&stream->loop_cache);
	stream->blocks_until_loop_search = LOOP_SEARCH_INTERVAL;
	stream->recording_loop = can_use_loop_cache(stream);
	stream->is_simple &= !stream->recording_loop;
}

/* Records that the block `previous`, at `rip`, reached the running block through `branch`. */
static void record_loop_block(struct stream *stream, const struct block *previous, u64 rip, enum event branch)
{
	const bool is_predicted =
		needs_prediction(branch)
			? predictor_is_saturated(stream->predictor, rip + previous->size, stream->rip)
			: !stream->mispredicted;

	stream->recording_loop = is_predicted && can_use_loop_cache(stream) &&
				 loop_cache_add_block(&stream->loop_cache, previous, rip, branch);
	if (!stream->recording_loop)
		return;
	stream->is_simple = false;
	if (loop_cache_is_closed_by(&stream->loop_cache, stream->block, stream->rip)) {
		stream->recording_loop = false;
		loop_cache_start(&stream->loop_cache);
	}
}

static unsigned get_required_variant(struct stream *stream)
{
	if (!stream->timeline.instrumented)
		return 0;
	return VARIANT_COUNTED | (timeline_update_memory_simulation(stream->cpu) ? VARIANT_MEMORY : 0) |
	       (stream->timeline.watch_flags & WATCH_STEPS ? VARIANT_STEPS : 0);
}

/*
 * Begins `block` when a deadline may be near. If the deadline may fall inside the block, the CPU single-steps
 * until a timer fires or the straight-line code ends.
 */
static NEVER_INLINE void begin_block_slow_path(struct stream *stream, const struct insn *last,
					       const struct block *block, u64 rip)
{
	if ((stream->cpu->qemu->state->hflags & HF_CS64) && (rip ^ block->address) % PAGE_BYTES)
		die("this QEMU does not keep RIP up to date between blocks");
	timeline_start_instrumentation(stream->cpu);
	const bool fired = process_pending_events(stream, last, rip);
	const bool inside = timeline_compute_deadline(stream->cpu, block);
	const bool stepping = stream->variant & VARIANT_STEPS;
	unsigned variant = get_required_variant(stream);

	if (stepping ? !fired && block->branch == NO_EVENT && block->insns->role != ROLE_CACHE_CONTROL
		     : block->count > 1 && (inside || needs_single_step(stream, block)))
		variant |= VARIANT_STEPS;

	/* A single-step block is never chained, so it can run before the switch back to whole blocks. */
	const bool is_compatible = variant == stream->variant || (variant | VARIANT_STEPS) == stream->variant;

	if (variant != stream->variant)
		select_variant(stream, variant);
	if (variant & VARIANT_STEPS)
		stream->timeline.cycles_until_deadline = 0;
	if (!is_compatible || stream->cpu->qemu->interrupted)
		qemu_leave_block(stream->cpu->qemu);
	begin_block(stream, block, rip);
	start_loop_search(stream);
}

static ALWAYS_INLINE bool can_use_fast_path(const struct stream *stream, const struct block *block)
{
	return is_before_deadline(&stream->timeline, block->common[EV_CYCLES]) &&
	       !needs_single_step(stream, block);
}

static NEVER_INLINE void switch_block_slow_path(struct stream *stream, const struct block *block, u64 rip)
{
	const struct insn *last = retire_remaining_instructions(stream, rip);

	if (!can_use_fast_path(stream, block) || guest_get_ring(stream->cpu) != stream->timeline.ring) {
		begin_block_slow_path(stream, last, block, rip);
		return;
	}
	const struct block *previous = stream->block;
	const u64 previous_rip = stream->rip;

	stream->recording_loop &= last && !stream->truncated;
	const enum event branch =
		stream->recording_loop ? retire_get_branch_type(stream, last, rip) : NO_EVENT;

	begin_block(stream, block, rip);
	if (stream->recording_loop)
		record_loop_block(stream, previous, previous_rip, branch);
}

static NEVER_INLINE void record_single_block_loop(struct stream *stream)
{
	loop_cache_clear(&stream->loop_cache);
	record_loop_block(stream, stream->block, stream->rip,
			  stream->block->branch == EV_JUMP ? EV_JUMP : EV_COND_TAKEN);
}

static NEVER_INLINE void switch_block(struct stream *stream, const struct block *block)
{
	const struct block *previous = stream->block;
	const u64 rip = *stream->eip;

	if (!likely(stream->is_simple)) {
		switch_block_slow_path(stream, block, rip);
		return;
	}
	add_common_events(stream, previous->common);
	block_add_rare_events(previous, stream->timeline.pending, 1);
	if (previous->branch != NO_EVENT) {
		const enum event kind = previous->branch + (previous->branch == EV_COND_NOT_TAKEN &&
							    rip != stream->rip + previous->size);

		stream->timeline.pending[kind]++;
		stream->timeline.pending[EV_FUSED] += previous->fused;
		predict_branch(stream, previous, kind, rip);
	}
	if (!likely(can_use_fast_path(stream, block))) {
		begin_block_slow_path(stream, &previous->insns[previous->count - 1], block, rip);
		return;
	}
	begin_block(stream, block, rip);
	if (block == previous && block->loops && !stream->accesses)
		record_single_block_loop(stream);
	else if (!--stream->blocks_until_loop_search)
		start_loop_search(stream);
}

void on_block(unsigned index, void *block)
{
	struct stream *stream = &streams[index];

	if (!loop_cache_advance(&stream->loop_cache, block, *stream->eip, &stream->timeline)) {
		switch_block(stream, block);
	} else if (stream->accesses) {
		stream->block = block;
		stream->accesses->accessor = NULL;
		/* Every fetch hits L1 after the first iteration, unless the loop flushes its code. */
		if (stream->loop_cache.has_cache_control)
			accesses_begin_block(stream->accesses, block, *stream->eip);
	}
}

void on_access(unsigned index, u32 info, u64 address, void *position)
{
	struct stream *stream = &streams[index];
	/* QEMU also reports the stack writes of a delivery, and the accesses of a restarted instruction. */
	if (!stream->block || stream->truncated || !stream->accesses ||
	    GPOINTER_TO_SIZE(position) >= stream->block->count)
		return;
	accesses_add_data_access(stream->accesses, &stream->block->insns[GPOINTER_TO_SIZE(position)], address,
				 info);
}

void flush_core_caches(struct cpu *cpu)
{
	struct stream *stream = &streams[cpu->index];

	if (stream->accesses)
		accesses_flush(stream->accesses, true);
}

void on_unwound(void *object)
{
	retire_truncate_at_eip(&streams[machine_find_cpu(object)->index]);
}

void stream_advance_to(struct cpu *cpu, unsigned position)
{
	struct stream *stream = &streams[cpu->index];

	if (stream->block)
		retire_instructions_before(stream, position);
	timeline_flush_events(cpu);
}

void stream_resume(struct cpu *cpu)
{
	struct stream *stream = &streams[cpu->index];
	const unsigned variant = get_required_variant(stream) | (stream->variant & VARIANT_STEPS);

	if (variant != stream->variant)
		select_variant(stream, variant);
	qemu_leave_block(cpu->qemu);
}

void stream_pause(struct cpu *cpu)
{
	struct stream *stream = &streams[cpu->index];

	if (stream->variant)
		process_pending_events(stream, retire_remaining_instructions(stream, *stream->eip),
				       *stream->eip);
}

bool stream_on_fault(struct cpu *cpu)
{
	struct stream *stream = &streams[cpu->index];

	retire_truncate_at_eip(stream);
	return !(stream->block && stream->truncated &&
		 stream->block->insns[stream->end].role == ROLE_SOFTWARE_INTERRUPT);
}

void stream_on_delivery(struct cpu *cpu, enum event kind, u64 from)
{
	struct stream *stream = &streams[cpu->index];
	const struct branch branch = { kind, from, *stream->eip, stream->timeline.ring,
				       .to_ring = guest_get_ring(cpu) };

	if (!stream->variant)
		return;
	CALL_WATCHERS(cpu, WATCH_BRANCHES, branch, &branch);
	events_add(cpu, kind, 1);
	events_add(cpu, EV_OPS, DELIVERY_OPS);
	events_add(cpu, EV_CYCLES, DELIVERY_CYCLES);
	timeline_enter_ring(cpu, branch.to_ring);
}
