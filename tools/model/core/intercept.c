/*
 * QEMU implements each intercepted instruction with a helper call, or runs it first in its block, so the
 * guest's registers are in memory when the callback runs. At any other instruction they would be stale.
 */
#include "model/core/intercept.h"

#include "model/core/stream.h"
#include "model/core/timeline_state.h"
#include "model/guest.h"
#include "model/machine/cpuid.h"
#include "model/machine/machine.h"
#include "model/machine/msr.h"
#include "model/machine/platform.h"
#include "model/machine/units.h"
#include "model/qemu/qemu.h"
#include "pmu/intel/regs.h"

#define DATA_ROLE     BITS(7, 0)
#define DATA_LENGTH   BITS(15, 8)
#define DATA_SIZE     BITS(23, 16)
#define DATA_POSITION BITS(39, 24)

#define VECTOR_GP 13

#define HALT_SLEEP_US 100

FAULT(rdpmc_privileged, "rdpmc-privileged", "zen4", "RDPMC raises #GP in ring 3 although CR4.PCE is set");
FAULT(rdpmc_unprivileged, "rdpmc-unprivileged", "zen4", "RDPMC works in ring 3 although CR4.PCE is clear");

bool is_intercepted(const struct insn *insn, bool counted)
{
	return insn->role >= ROLE_XBEGIN && (counted || insn->role < ROLE_HLT);
}

void *intercept_make_data(const struct insn *insn, unsigned position)
{
	return GSIZE_TO_POINTER(FIELD_PREP(DATA_ROLE, insn->role) | FIELD_PREP(DATA_LENGTH, insn->length) |
				FIELD_PREP(DATA_SIZE, insn->operand_size) |
				FIELD_PREP(DATA_POSITION, position));
}

/* Returns whether the current ring may execute `role`. If not, QEMU raises #GP or checks I/O permissions. */
static bool is_allowed_in_ring(const struct cpu *cpu, enum role role)
{
	if (role <= ROLE_CPUID || guest_get_ring(cpu) == RING_KERNEL)
		return true;
	if (role == ROLE_RDTSC || role == ROLE_RDTSCP)
		return !(guest_get_cr4(cpu) & CR4_TSD);
	return role == ROLE_RDPMC &&
	       ((guest_get_cr4(cpu) & CR4_PCE) || is_injected(cpu, &rdpmc_unprivileged));
}

static enum access_result store_edx_eax(u64 *regs, enum access_result result, const u64 *value)
{
	if (result == HANDLED) {
		regs[RAX] = (u32)*value;
		regs[RDX] = *value >> 32;
	}
	return result;
}

static enum access_result emulate_cpuid(struct cpu *cpu, u64 *regs)
{
	const struct cpuid value = get_guest_cpuid(cpu, regs[RAX], regs[RCX]);

	regs[RAX] = value.eax;
	regs[RBX] = value.ebx;
	regs[RCX] = value.ecx;
	regs[RDX] = value.edx;
	return HANDLED;
}

static enum access_result emulate_port_in(struct cpu *cpu, u64 *regs, unsigned size)
{
	const u64 written = size == sizeof(u32) ? UINT64_MAX : make_low_mask(8 * size);
	u32 value = 0;
	const enum access_result result = DISPATCH_TO_UNITS(cpu, port_in, regs[RDX], &value);

	if (result == HANDLED)
		regs[RAX] = (regs[RAX] & ~written) | (value & written);
	return result;
}

static enum access_result emulate_instruction(struct cpu *cpu, enum role role, unsigned size)
{
	u64 *regs = cpu->qemu->regs;
	u64 value = 0;
	enum access_result result;

	switch (role) {
	case ROLE_XBEGIN ... ROLE_XTEST:
		return get_guest_cpuid(cpu, LEAF_STRUCTURED_FEATURES, 0).ebx & CPUID_7_EBX_RTM ? HANDLED
											       : UNHANDLED;
	case ROLE_CPUID:
		return emulate_cpuid(cpu, regs);
	case ROLE_RDMSR:
		return store_edx_eax(regs, msr_read(cpu, regs[RCX], &value), &value);
	case ROLE_WRMSR:
		return msr_write(cpu, regs[RCX], regs[RDX] << 32 | (u32)regs[RAX]);
	case ROLE_RDPMC:
		if (is_injected(cpu, &rdpmc_privileged) && guest_get_ring(cpu) != RING_KERNEL)
			return RAISE_GP;
		result = DISPATCH_TO_UNITS(cpu, rdpmc, regs[RCX], &value);
		return store_edx_eax(regs, result == HANDLED ? HANDLED : RAISE_GP, &value);
	case ROLE_RDTSCP:
		regs[RCX] = cpu->tsc_aux;
		__attribute__((fallthrough));
	case ROLE_RDTSC:
		value = get_tsc(cpu);
		return store_edx_eax(regs, HANDLED, &value);
	case ROLE_PORT_IN:
		return emulate_port_in(cpu, regs, size);
	default:
		timeline_halt(cpu, role == ROLE_HLT ? HALT_HLT : HALT_MWAIT, regs[RAX]);
		return UNHANDLED;
	}
}

/*
 * Emulates TSX after EIP has advanced. No transaction ever starts, so XBEGIN jumps to its fallback address.
 */
static void emulate_tsx(struct cpu *cpu, enum role role)
{
	struct x86_state *state = cpu->qemu->state;
	s32 fallback = 0;

	if (role == ROLE_XBEGIN) {
		guest_read(cpu, state->eip - sizeof(fallback), &fallback, sizeof(fallback));
		state->eip += fallback;
		cpu->qemu->regs[RAX] = 0;
		CALL_UNITS(cpu, transaction);
	} else if (role == ROLE_XTEST) {
		qemu_change_flags(cpu->qemu, RFLAGS_ARITHMETIC, RFLAGS_ZF);
	}
}

static void perform_requested_halt(struct cpu *cpu)
{
	cpu->timeline->halt_requested = false;
	timeline_halt(cpu, HALT_BY_UNIT, 0);
	if (cpu->qemu->state->eflags & RFLAGS_IF)
		qemu_request_interrupt(cpu->qemu, REQUEST_HALT);
	else if (!cpu->qemu->interrupted)
		g_usleep(HALT_SLEEP_US);
}

static _Noreturn void skip_instruction(struct cpu *cpu, enum role role, unsigned length, uintptr_t host_pc)
{
	struct x86_state *state = cpu->qemu->state;

	qemu.cpu_restore_state(cpu->qemu->object, host_pc);
	state->eip += length;
	emulate_tsx(cpu, role);
	state->eflags &= ~RFLAGS_RF;
	state->hflags &= ~(HF_INHIBIT_IRQ | HF_RF);
	if (cpu->timeline->halt_requested)
		perform_requested_halt(cpu);
	stream_resume(cpu);
}

void on_intercept(unsigned index, void *data)
{
	const uintptr_t host_pc = (uintptr_t)__builtin_return_address(0);
	const enum role role = FIELD_GET(DATA_ROLE, data);
	struct cpu *cpu = machine_get_cpu(index);

	if (!is_allowed_in_ring(cpu, role))
		return;
	stream_advance_to(cpu, FIELD_GET(DATA_POSITION, data));
	const enum access_result result = emulate_instruction(cpu, role, FIELD_GET(DATA_SIZE, data));

	if (result == UNHANDLED)
		return;
	if (cpu->virtual && role >= ROLE_CPUID && role <= ROLE_RDPMC)
		exit_to_hypervisor(cpu);
	if (result == RAISE_GP)
		qemu.raise_exception_err_ra(cpu->qemu->regs, VECTOR_GP, 0, host_pc);
	skip_instruction(cpu, role, FIELD_GET(DATA_LENGTH, data), host_pc);
}
