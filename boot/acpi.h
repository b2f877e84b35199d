/* Extracts the CPUs, timers, reset register and UARTs from ACPI's static tables. */
#pragma once

#include "console/uart.h"
#include "cpu/machine.h"
#include "lib/cpuset.h"
#include "table.h"

#define MAX_DEBUG_PORTS 2

struct processors {
	struct processor list[MAX_CPUS];
	unsigned count;
	unsigned omitted_count; /* CPUs that exceeded MAX_CPUS */
};

struct acpi {
	bool madt_is_valid;
	struct timers timers;
	struct io_address reset_register;
	u8 reset_value;
	struct uart console; /* from SPCR; its address is 0 if there is none */
	struct uart debug_ports[MAX_DEBUG_PORTS];
	unsigned debug_port_count;
};

/*
 * Returns the entry for `apic_id`, which is added if absent, or NULL if the list is full. The boot CPU must
 * be added first.
 */
struct processor *processors_add(struct processors *processors, u32 apic_id);

/* Adds the enabled CPUs of `madt` to `processors`. Returns false if the table is absent or malformed. */
bool madt_parse(struct table madt, struct processors *processors);

void acpi_parse(memory_reader read, u64 rsdp, struct acpi *acpi, struct processors *processors);
