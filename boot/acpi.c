/*
 * Parses the static tables of ACPI 6.5, 5.2, and Microsoft's SPCR and DBG2. A field macro expands to an
 * offset and a size in bytes. Checksums are ignored: shipping firmware has wrong ones, and operating systems
 * accept such tables.
 */
#include "acpi.h"

#include "uart_layouts.h"

#define RSDP_SIZE_1   20
#define RSDP_SIZE_2   36
#define RSDP_REVISION 15, 1
#define RSDP_RSDT     16, 4
#define RSDP_XSDT     24, 8

#define HEADER_SIZE	 36
#define HEADER_LENGTH	 4, 4
#define MAX_TABLE_SIZE	 (1 * MIB)
#define MAX_ROOT_ENTRIES 1024

#define GAS_SIZE      12
#define GAS_SPACE     0, 1
#define GAS_BIT_WIDTH 1, 1
#define GAS_ACCESS    3, 1
#define GAS_ADDRESS   4, 8
#define SPACE_MEMORY  0
#define SPACE_IO      1
#define ACCESS_BYTE   1
#define ACCESS_DWORD  3

#define FADT_PM_TIMER	   76, 4
#define FADT_FLAGS	   112, 4
#define FADT_TMR_VAL_EXT   BIT(8)
#define FADT_RESET_REG_SUP BIT(10)
#define FADT_RESET_REG	   116, GAS_SIZE
#define FADT_RESET_VALUE   128, 1
#define FADT_X_PM_TIMER	   208, GAS_SIZE

#define HPET_BASE 40, GAS_SIZE

#define SPCR_INTERFACE	  36, 1
#define SPCR_BASE	  40, GAS_SIZE
#define SPCR_BAUD_CODE	  58, 1
#define SPCR_CLOCK	  76, 4 /* from revision 3 */
#define SPCR_PRECISE_BAUD 80, 4 /* from revision 4 */
#define HEADER_REVISION	  8, 1

#define DBG2_FIRST_DEVICE  36, 4
#define DBG2_DEVICE_COUNT  40, 4
#define DEVICE_HEADER_SIZE 22
#define DEVICE_LENGTH	   1, 2
#define DEVICE_TYPE	   12, 2
#define DEVICE_SUBTYPE	   14, 2
#define DEVICE_REGISTERS   18, 2
#define TYPE_SERIAL	   0x8000

enum serial_subtype { FULL_16550 = 0x00, SUBSET_16550 = 0x01, GAS_16550 = 0x12 };

/*
 * The legacy VGA range starts at LOWEST_MMIO. A lower memory address is an I/O port number with the wrong
 * address space id.
 */
#define LOWEST_MMIO  0xa0000
#define HIGHEST_MMIO (BIT(46) - 1)

struct root_table {
	memory_reader read;
	struct table table;
	size_t entry_size;
};

static struct table load_table(memory_reader read, u64 address, const char *signature)
{
	struct table header = table_map(read, address, HEADER_SIZE);
	u64 length = table_read_field(header, HEADER_LENGTH);

	if (!table_starts_with(header, signature) || length < HEADER_SIZE || length > MAX_TABLE_SIZE)
		return (struct table){ 0 };
	return table_map(read, address, length);
}

static struct root_table load_root(memory_reader read, u64 address)
{
	struct table rsdp = table_map(read, address, RSDP_SIZE_1);
	struct table xsdt = { 0 };

	if (!table_starts_with(rsdp, "RSD PTR "))
		return (struct root_table){ .read = read, .entry_size = sizeof(u32) };
	if (table_read_field(rsdp, RSDP_REVISION) >= 2)
		xsdt = load_table(read, table_read_field(table_map(read, address, RSDP_SIZE_2), RSDP_XSDT),
				  "XSDT");
	if (xsdt.size)
		return (struct root_table){ read, xsdt, sizeof(u64) };
	return (struct root_table){ read, load_table(read, table_read_field(rsdp, RSDP_RSDT), "RSDT"),
				    sizeof(u32) };
}

static struct table find_table(const struct root_table *root, const char *signature)
{
	struct table found = { 0 };
	size_t end = min_u64(root->table.size, HEADER_SIZE + MAX_ROOT_ENTRIES * root->entry_size);

	for (size_t offset = HEADER_SIZE; offset < end && !found.size; offset += root->entry_size)
		found = load_table(root->read, table_read_field(root->table, offset, root->entry_size),
				   signature);
	return found;
}

static struct io_address parse_address(struct table gas)
{
	u64 address = table_read_field(gas, GAS_ADDRESS);
	u64 space = table_read_field(gas, GAS_SPACE);

	if (space == SPACE_IO && address <= UINT16_MAX)
		return (struct io_address){ address, false };
	if (space == SPACE_MEMORY && address >= LOWEST_MMIO && address <= HIGHEST_MMIO)
		return (struct io_address){ address, true };
	return (struct io_address){ 0 };
}

static void parse_fadt(struct table fadt, struct acpi *acpi)
{
	u64 flags = table_read_field(fadt, FADT_FLAGS);
	u64 legacy_port = table_read_field(fadt, FADT_PM_TIMER);

	acpi->timers.pm_timer = parse_address(table_slice(fadt, FADT_X_PM_TIMER));
	if (!acpi->timers.pm_timer.address && legacy_port <= UINT16_MAX)
		acpi->timers.pm_timer.address = legacy_port;
	acpi->timers.pm_timer_32_bits = flags & FADT_TMR_VAL_EXT;

	if (flags & FADT_RESET_REG_SUP) {
		acpi->reset_register = parse_address(table_slice(fadt, FADT_RESET_REG));
		acpi->reset_value = table_read_field(fadt, FADT_RESET_VALUE);
	}
}

/* Returns the register width in bytes. Shipping tables have undefined (0) and invalid access sizes. */
static unsigned get_register_width(struct table gas)
{
	u64 access_size = table_read_field(gas, GAS_ACCESS);
	u64 bit_width = table_read_field(gas, GAS_BIT_WIDTH);

	if (is_amd_fch_uart(table_read_field(gas, GAS_ADDRESS)))
		return FCH_UART_REGISTER_WIDTH;
	if (access_size >= ACCESS_BYTE && access_size <= ACCESS_DWORD)
		return 1U << (access_size - ACCESS_BYTE);
	return bit_width == 16 || bit_width == 32 ? bit_width / 8 : 1;
}

static struct uart parse_uart(u64 subtype, struct table gas)
{
	struct io_address base = parse_address(gas);

	if (subtype != FULL_16550 && subtype != SUBSET_16550 && subtype != GAS_16550)
		return (struct uart){ 0 };
	if (!base.in_memory)
		return (struct uart){ .address = base.address, .clock = UART_PC_CLOCK };
	return (struct uart){ .address = base.address, .width = get_register_width(gas) };
}

static struct uart parse_spcr(struct table spcr)
{
	static const u32 baud_rates[] = { [3] = 9600, [4] = 19200, [6] = 57600, [7] = 115200 };
	struct uart uart = parse_uart(table_read_field(spcr, SPCR_INTERFACE), table_slice(spcr, SPCR_BASE));
	u64 revision = table_read_field(spcr, HEADER_REVISION);
	u64 baud_code = table_read_field(spcr, SPCR_BAUD_CODE);

	uart.baud = baud_code < ARRAY_SIZE(baud_rates) ? baud_rates[baud_code] : 0;
	if (revision >= 4 && table_read_field(spcr, SPCR_PRECISE_BAUD))
		uart.baud = table_read_field(spcr, SPCR_PRECISE_BAUD);
	if (revision >= 3 && uart.baud && table_read_field(spcr, SPCR_CLOCK))
		uart.clock = table_read_field(spcr, SPCR_CLOCK);
	return uart;
}

static void parse_dbg2(struct table dbg2, struct acpi *acpi)
{
	size_t offset = table_read_field(dbg2, DBG2_FIRST_DEVICE);

	for (u64 remaining_count = table_read_field(dbg2, DBG2_DEVICE_COUNT);
	     remaining_count && acpi->debug_port_count < MAX_DEBUG_PORTS; remaining_count--) {
		size_t length =
			table_read_field(table_slice(dbg2, offset, DEVICE_HEADER_SIZE), DEVICE_LENGTH);
		struct table device = table_slice(dbg2, offset, length);

		if (device.size < DEVICE_HEADER_SIZE)
			return;

		struct uart uart =
			parse_uart(table_read_field(device, DEVICE_SUBTYPE),
				   table_slice(device, table_read_field(device, DEVICE_REGISTERS), GAS_SIZE));

		if (table_read_field(device, DEVICE_TYPE) == TYPE_SERIAL && uart.address)
			acpi->debug_ports[acpi->debug_port_count++] = uart;
		offset += length;
	}
}

void acpi_parse(memory_reader read, u64 rsdp, struct acpi *acpi, struct processors *processors)
{
	const struct root_table root = load_root(read, rsdp);
	struct io_address hpet = parse_address(table_slice(find_table(&root, "HPET"), HPET_BASE));

	*acpi = (struct acpi){
		.madt_is_valid = madt_parse(find_table(&root, "APIC"), processors),
		.timers.hpet = hpet.in_memory ? hpet.address : 0,
		.console = parse_spcr(find_table(&root, "SPCR")),
	};
	parse_fadt(find_table(&root, "FACP"), acpi);
	parse_dbg2(find_table(&root, "DBG2"), acpi);
}
