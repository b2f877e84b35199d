#include "cpu/apic.h"
#include "cpu/internal.h"
#include "cpu/paging.h"

struct trap_context {
	u64 recovery_rsp; /* nonzero only while trap_call() can be unwound */
	struct trap_frame *trap;
	struct trap_context *outer;
	bool accepts_abort;
};

static bool call_with_trap_context(void (*function)(void *), void *argument, struct trap_frame *trap,
				   bool accepts_abort)
{
	struct cpu_area *area = get_current_cpu_area();
	struct trap_context context = { .trap = trap,
					.outer = area->trap_context,
					.accepts_abort = accepts_abort };

	barrier();
	area->trap_context = &context;

	bool trapped = trap_call(function, argument, &context.recovery_rsp);

	area->trap_context = context.outer;
	if (trapped) {
		timer_disarm();
		apic_end_interrupts();
	}
	return trapped;
}

bool trap_catch(void (*function)(void *), void *argument, struct trap_frame *trap)
{
	return call_with_trap_context(function, argument, trap, true);
}

bool trap_catch_exceptions(void (*function)(void *), void *argument, struct trap_frame *trap)
{
	return call_with_trap_context(function, argument, trap, false);
}

static struct trap_context *find_active_context(void)
{
	struct trap_context *context = get_current_cpu_area()->trap_context;

	while (context && !context->recovery_rsp)
		context = context->outer;
	return context;
}

static _Noreturn void jump_to_recovery(const struct trap_context *context)
{
	struct iret_frame recovery_frame = { (u64)trap_recovery, KERNEL_CS, RFLAGS_FIXED,
					     context->recovery_rsp, KERNEL_DS };

	resume_frame(&recovery_frame);
}

void trap_abort(const struct iret_frame *interrupted)
{
	struct trap_context *context = find_active_context();

	if (!context || !context->accepts_abort)
		return;
	*context->trap = (struct trap_frame){ .vector = VECTOR_NMI, .iret = *interrupted };
	jump_to_recovery(context);
}

static _Noreturn void unwind_to_context(const struct trap_frame *frame)
{
	struct trap_context *context = find_active_context();

	if (!context)
		halt_forever();
	*context->trap = *frame;
	jump_to_recovery(context);
}

static void handle_interrupt(struct trap_frame *frame)
{
	apic_end_interrupts();
	if (frame->vector == VECTOR_WAKE)
		get_current_cpu_area()->woken = true;
	if (frame->iret.rip == (u64)halt_instruction)
		frame->iret.rip++;
	if (frame->vector == VECTOR_TIMER && frame_get_ring(&frame->iret) == 3 && user_check_timeout())
		unwind_to_context(frame);
}

static bool has_exception_fixup(const struct trap_frame *frame)
{
	return (frame->vector == VECTOR_GP || frame->vector == VECTOR_UD) &&
	       frame_get_ring(&frame->iret) == 0 && frame->iret.rip >= (u64)fixup_start &&
	       frame->iret.rip < (u64)fixup_end;
}

static void unwind_from_firmware(void *frame)
{
	unwind_to_context(frame);
}

/* During a firmware call, the stack pointer is outside every CPU's area. Only the boot CPU makes those. */
static void handle_machine_check(const struct trap_frame *frame)
{
	static struct trap_frame firmware_frame;
	bool is_kernel_stack = (u64)frame - (u64)get_cpu(0) < get_cpu_count() * CPU_AREA_SIZE;
	struct cpu *cpu = is_kernel_stack ? this_cpu() : get_cpu(0);

	if (machine_check_handle(&get_cpu_area(cpu)->machine_checks, frame->iret.rip))
		return;

	/* A firmware call also switches CR3 and IDTR, at different instructions. */
	if (cpu->index || (descriptors_are_loaded() && read_cr3() == (u64)page_root))
		unwind_to_context(frame);
	firmware_frame = *frame;
	cpu_abort_firmware_call(unwind_from_firmware, &firmware_frame);
}

void trap_dispatch(struct trap_frame *frame)
{
	if (frame->vector >= VECTOR_EXCEPTIONS)
		handle_interrupt(frame);
	else if (frame->vector == VECTOR_MC)
		handle_machine_check(frame);
	else if (has_exception_fixup(frame))
		frame->iret.rip = (u64)fixup_handler;
	else
		unwind_to_context(frame);
}

const char *trap_get_name(u64 vector)
{
	static const char names[][4] = { "#DE", "#DB", "NMI", "#BP", "#OF", "#BR", "#UD", "#NM",
					 "#DF", "",    "#TS", "#NP", "#SS", "#GP", "#PF", "",
					 "#MF", "#AC", "#MC", "#XM", "#VE", "#CP" };

	if (vector == VECTOR_TIMER)
		return "timeout";
	return vector < ARRAY_SIZE(names) && names[vector][0] ? names[vector] : "reserved";
}

static void text_add_general_registers(struct text *text, const struct trap_frame *frame)
{
	text_add(text, " rax=0x%lx rbx=0x%lx rcx=0x%lx rdx=0x%lx rsi=0x%lx rdi=0x%lx rbp=0x%lx", frame->rax,
		 frame->rbx, frame->rcx, frame->rdx, frame->rsi, frame->rdi, frame->rbp);
	text_add(text, " r8=0x%lx r9=0x%lx r10=0x%lx r11=0x%lx r12=0x%lx r13=0x%lx r14=0x%lx r15=0x%lx",
		 frame->r8, frame->r9, frame->r10, frame->r11, frame->r12, frame->r13, frame->r14,
		 frame->r15);
}

void text_add_trap_frame(struct text *text, const struct trap_frame *trap)
{
	text_add(text, " exception=%s error=0x%lx cpl=%u rip=0x%lx", trap_get_name(trap->vector),
		 trap->error_code, frame_get_ring(&trap->iret), trap->iret.rip);
	if (image_contains(trap->iret.rip))
		text_add(text, " image_offset=0x%lx", trap->iret.rip - get_image_base());
	if (trap->vector == VECTOR_PF)
		text_add(text, " cr2=0x%lx", trap->cr2);
	text_add(text, " rsp=0x%lx rflags=0x%lx", trap->iret.rsp, trap->iret.rflags);

	/* trap_abort() receives only the IRET frame, so the general registers are unknown. */
	if (trap->vector != VECTOR_NMI)
		text_add_general_registers(text, trap);
}
