#include "model/core/delivery.h"

#include "model/core/stream.h"
#include "model/guest.h"
#include "model/lvt.h"
#include "model/machine/machine.h"
#include "model/machine/units.h"
#include "model/qemu/qemu.h"

FAULT(latched_nmi_lost, "latched-nmi-lost", "zen4",
      "an NMI that arrives while NMIs are blocked is not latched");
FAULT(nmi_unblocked, "nmi-not-blocked", "zen4", "one NMI in 7 leaves further NMIs unblocked before its IRET");
FAULT(nmi_flips_register, "nmi-corrupts-register", "zen4", "one NMI in 7 flips bit 40 of R11");
FAULT(nmi_flips_flag, "nmi-corrupts-flags", "zen4", "one NMI in 7 saves RFLAGS with the parity flag flipped");

#define NMI_FAULT_PERIOD    7
#define FRAME_RFLAGS_OFFSET 16

static void inject_nmi_entry_faults(struct cpu *cpu)
{
	struct x86_state *state = cpu->qemu->state;
	const u64 saved_flags = cpu->qemu->regs[RSP] + FRAME_RFLAGS_OFFSET;
	u64 flags;

	if (__atomic_exchange_n(&cpu->duplicate_next_nmi, false, __ATOMIC_RELAXED))
		nmi_raise(cpu);
	if (should_inject_fault(cpu, &nmi_unblocked, NMI_FAULT_PERIOD))
		state->hflags2 &= ~HF2_NMI_MASK;
	if (should_inject_fault(cpu, &nmi_flips_register, NMI_FAULT_PERIOD))
		cpu->qemu->regs[R11] ^= BIT(40);
	if (should_inject_fault(cpu, &nmi_flips_flag, NMI_FAULT_PERIOD) &&
	    guest_read(cpu, saved_flags, &flags, sizeof(flags))) {
		flags ^= RFLAGS_PF;
		guest_write(cpu, saved_flags, &flags, sizeof(flags));
	}
}

void on_exception(void *object)
{
	struct cpu *cpu = machine_find_cpu(object);
	const u64 from = guest_get_register(cpu, RIP);

	/* An INT instruction is a far branch, and retires once its target is known. */
	if (!stream_on_fault(cpu)) {
		qemu.x86_cpu_do_interrupt(object);
		stream_pause(cpu);
		return;
	}
	stream_pause(cpu);
	qemu.x86_cpu_do_interrupt(object);
	stream_on_delivery(cpu, EV_EXCEPTION, from);
}

bool on_interrupt(void *object, int requests)
{
	struct cpu *cpu = machine_find_cpu(object);
	const int taken = qemu.x86_cpu_pending_interrupt(object, requests);
	const u64 from = guest_get_register(cpu, RIP);

	cpu->qemu->interrupted = false;
	if (is_injected(cpu, &latched_nmi_lost) && (cpu->qemu->state->hflags2 & HF2_NMI_MASK))
		qemu.cpu_reset_interrupt(object, REQUEST_NMI);
	if (taken == REQUEST_NMI || taken == REQUEST_HARD || taken == REQUEST_SIPI)
		stream_pause(cpu);

	const bool handled = qemu.x86_cpu_exec_interrupt(object, requests);

	if (taken == REQUEST_NMI) {
		stream_on_delivery(cpu, EV_NMI, from);
		inject_nmi_entry_faults(cpu);
	} else if (taken == REQUEST_HARD) {
		stream_on_delivery(cpu, EV_INTERRUPT, from);
	} else if (taken == REQUEST_SIPI && guest_get_register(cpu, RIP) != from) {
		CALL_UNITS(cpu, init);
	}
	return handled;
}
