#include "modes/experiment/target.h"

#include "cpu/paging.h"
#include "cpu/time.h"
#include "cpu/user.h"
#include "workloads/walk.h"

extern const u8 own_code_loop[], own_code_nothing[];

static const u8 *file_code;

bool reject_workload_file(const struct boot_info *boot, struct text *error)
{
	static const char elf_magic[] = "\177ELF";
	const char *cause = NULL;

	if (!boot->workload_size)
		cause = "the file is empty";
	else if (boot->workload_size >= strlen(elf_magic) &&
		 memcmp(boot->workload, elf_magic, strlen(elf_magic)) == 0)
		cause = "it is an ELF file; make a flat binary, with 'nasm -f bin' or 'objcopy -O binary'";
	else
		return false;
	text_add_option_origin(error, &boot->options, OPTION_WORKLOAD);
	text_add(error, "workload: '%s': %s", boot->options.workload, cause);
	return true;
}

void target_map(const struct boot_info *boot)
{
	map_walk_pages();
	if (boot->workload) {
		size_t size = align_up(boot->workload_size + 1, PAGE_SIZE);
		u8 *copy = memory_alloc(size, PAGE_SIZE);

		/* A RET is appended, so that the code need not end with one. */
		memcpy(copy, boot->workload, boot->workload_size);
		copy[boot->workload_size] = OPCODE_RET;
		file_code = paging_map_alias(copy, size, PAGE_USER | PAGE_EXEC);
	}
}

struct file_call {
	struct target *target;
	const void *code;
	u64 iterations;
};

static u64 enter_loop(const struct file_call *call)
{
	return user_call_with_timeout(call->iterations, (u64)call->target->work.workload_run.data,
				      (u64)call->code, 0, own_code_loop, call->target->timeout_us);
}

static void call_in_window(const struct work *work, const void *code, u64 iterations,
			   const struct window *window)
{
	static const struct window empty_window;
	struct file_call call = { (struct target *)work, code, iterations };

	if (window_call((u64)&call, 0, enter_loop, window ? window : &empty_window) != (u64)own_code_loop)
		call.target->used_exit_gate = true;
}

static void run_file(const struct work *work, u64 iterations, const struct window *window)
{
	call_in_window(work, file_code, iterations, window);
}

static void run_empty_file(const struct work *work, u64 iterations, const struct window *window)
{
	call_in_window(work, own_code_nothing, iterations, window);
}

void target_prepare(struct test *t, struct target *target, const struct experiment *experiment)
{
	/* The target is the only user of the test's heap, and gets all of it as its data area. */
	void *data = test_alloc(t, TEST_HEAP_SIZE, PAGE_SIZE);

	init_workload_data(experiment->workload, data, (struct walk){ walk_pages, WALK_PAGES - 1 },
			   test_get_random(t));
	if (experiment->workload) {
		target->work = make_work(experiment->workload, experiment->ring, data);
		return;
	}
	target->file = (struct workload){ t->options->workload, .start = file_code,
					  .end = file_code + t->boot->workload_size + 1 };
	target->work = (struct work){ run_file, run_empty_file, { &target->file, .ring = 3, .data = data } };
	target->timeout_us = select_by_effort(t, 2, 10) * US_PER_SECOND;
}

bool target_contains(const struct target *target, u64 address)
{
	return workload_contains(target->work.workload_run.workload, address);
}

void text_add_symbol(struct text *text, const struct target *target, u64 address)
{
	const struct workload *workload = target->work.workload_run.workload;
	u64 walk_offset = address - (u64)walk_pages;

	if (target_contains(target, address))
		text_add(text, "%s+0x%lx", workload->name, address - (u64)workload->start);
	else if (image_contains(address))
		text_add(text, "pmutest+0x%lx", address - get_image_base());
	else if (walk_offset < WALK_PAGES * PAGE_SIZE)
		text_add(text, "walked_pages+0x%lx", walk_offset);
	else
		text_add(text, "0x%lx", address);
}
