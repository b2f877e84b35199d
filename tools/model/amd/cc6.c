/*
 * Models AMD's idle states. A read of a C-state I/O port halts the thread, and the core enters CC6 when both
 * of its threads are idle.
 */
#include "model/amd/cc6.h"

#include "model/amd/msr.h"
#include "model/counter_set.h"
#include "model/seed.h"
#include "model/timeline.h"
#include "model/unit.h"
#include "pmu/amd/regs.h"

#define ALL_CC6_ENABLES (CSTATE_CONFIG_CC6_EN(0) | CSTATE_CONFIG_CC6_EN(1) | CSTATE_CONFIG_CC6_EN(2))
#define ERRATUM_ODDS	2

FAULT(loses_count, "cc6-loses-count", "zen1", "counter 0 is reset to 0 on one CC6 entry in 2");

HAZARD(no_cc6, "no-cc6", "zen2", "firmware has turned CC6 off");
HAZARD(cc6_on_halt, "cc6-on-halt", "zen2", "firmware lets HLT and MWAIT reach CC6 too");

/* Firmware uses these C-state base ports on desktops and on servers, respectively. */
static const u16 base_ports[] = { 0x413, 0x813 };

struct idle {
	u64 base_address, config;
	unsigned action; /* C-state action selected by the last port read */
	bool reached_cc6;
};

bool has_reached_cc6(struct cpu *cpu)
{
	const struct idle *idle = unit_get_state(cpu, "amd_idle");

	return idle && idle->reached_cc6;
}

bool erratum_triggers_in_cc6(struct cpu *cpu, const struct erratum *erratum)
{
	return has_reached_cc6(cpu) && has_erratum(cpu, erratum) && is_one_in(cpu, ERRATUM_ODDS);
}

static enum access_result read_port(struct cpu *cpu, void *self, u16 port, u32 *value)
{
	struct idle *idle = self;
	const u16 base = FIELD_GET(CSTATE_BASE_ADDR_PORT, idle->base_address);

	if (!base || port < base || port >= base + CSTATE_PORTS)
		return UNHANDLED;
	idle->action = min_u64(port - base, CSTATE_ACTIONS - 1);
	*value = 0;
	halt_after_instruction(cpu);
	return HANDLED;
}

static void on_halt(struct cpu *cpu, void *self, enum halt_kind kind, G_GNUC_UNUSED u32 hint)
{
	struct idle *idle = self;
	const bool cc6_requested = kind == HALT_BY_UNIT || is_injected(cpu, &cc6_on_halt);
	const unsigned action = kind == HALT_BY_UNIT ? idle->action : 0;

	idle->reached_cc6 = cc6_requested && (idle->config & CSTATE_CONFIG_CC6_EN(action)) &&
			    (!cpu->sibling || is_halted(cpu->sibling));
	if (!idle->reached_cc6)
		return;
	flush_core_caches(cpu);
	if (should_inject_fault(cpu, &loses_count, ERRATUM_ODDS))
		counter_write(cpu, 0, 0, VIA_MSR);
}

static u64 *find_register(struct idle *idle, u32 msr)
{
	if (msr == MSR_AMD_CSTATE_BASE_ADDR)
		return &idle->base_address;
	return msr == MSR_AMD_CSTATE_CONFIG ? &idle->config : NULL;
}

static enum access_result read_msr(G_GNUC_UNUSED struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	return read_storage_msr(find_register(self, msr), value);
}

static enum access_result write_msr(G_GNUC_UNUSED struct cpu *cpu, void *self, u32 msr, u64 value)
{
	return write_storage_msr(find_register(self, msr), value);
}

static bool is_supported(struct cpu *cpu)
{
	return is_bare_zen(cpu);
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct idle *idle = self;

	idle->base_address = base_ports[get_seeded_choice("C-state ports", ARRAY_SIZE(base_ports))];
	idle->config = is_injected(cpu, &no_cc6) ? 0 : ALL_CC6_ENABLES;
}

/* This unit runs first so that the `halt` hooks of other units can call has_reached_cc6(). */
UNIT(amd_idle, .size = sizeof(struct idle), .order = -1, .applies = is_supported, .reset = reset_unit,
     .rdmsr = read_msr, .wrmsr = write_msr, .port_in = read_port, .halt = on_halt);

REQUIRE_FOR_FILE(is_supported(cpu), "an AMD Zen CPU without a hypervisor");
