/*
 * Fuzzes the ACPI and SMBIOS parsers. The input serves as the entry point, and as a table behind valid
 * pointers.
 */
#include <assert.h>

#include "boot/acpi.h"
#include "boot/smbios.h"

/*
 * These are simulated physical addresses. The input is at INPUT, and the sanitizer checks both of its bounds.
 */
#define INPUT	     1
#define RSDP	     0x10000000
#define RSDT	     0x20000000
#define SMBIOS_ENTRY 0x30000000

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static struct table input;

static const void *read_memory(u64 address, size_t size)
{
	static const u8 rsdp[20] = { 'R', 'S', 'D', ' ', 'P', 'T', 'R', ' ', [19] = RSDT >> 24 };
	static const u8 rsdt[40] = { 'R', 'S', 'D', 'T', sizeof(rsdt), [36] = INPUT };
	static u8 smbios[24] = { '_', 'S', 'M', '3', '_', [16] = INPUT };

	memcpy(&smbios[12], &input.size, sizeof(u32));
	if (address == RSDP)
		return size <= sizeof(rsdp) ? rsdp : NULL;
	if (address == RSDT)
		return size <= sizeof(rsdt) ? rsdt : NULL;
	if (address == SMBIOS_ENTRY)
		return size <= sizeof(smbios) ? smbios : NULL;
	return table_slice(input, address - INPUT, size).bytes;
}

static void parse_acpi(u64 rsdp)
{
	static struct processors cpus;
	struct acpi acpi;

	cpus.count = 0;
	processors_add(&cpus, 0);
	acpi_parse(read_memory, rsdp, &acpi, &cpus);
	for (unsigned i = 1; i < cpus.count; i++)
		assert(cpus.list[i].apic_id != cpus.list[0].apic_id && cpus.list[i].apic_id != UINT32_MAX);
	assert(acpi.console.width || acpi.console.address <= UINT16_MAX);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct boot_info info;

	input = (struct table){ data, size };
	parse_acpi(RSDP);
	parse_acpi(INPUT);
	smbios_parse(read_memory, SMBIOS_ENTRY, &info);
	smbios_parse(read_memory, INPUT, &info);
	return 0;
}
