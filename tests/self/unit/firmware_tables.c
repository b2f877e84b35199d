/*
 * Tests ACPI and SMBIOS tables that QEMU does not generate, and MMIO UARTs. Offsets are from the
 * specifications.
 */
#include "case.h"

#include "boot/acpi.h"
#include "boot/smbios.h"

#define RSDP	      0x10
#define XSDT	      0x100
#define RSDT	      0x180
#define TABLE	      0x200
#define ENABLED	      1
#define CAN_BE_ONLINE 2
#define BOOT_ID	      6

static u8 memory[128 * KIB];
static size_t table_end;
static struct acpi acpi;
static struct processors cpus;

static const void *read_memory(u64 address, size_t size)
{
	return table_slice((struct table){ memory, sizeof(memory) }, address, size).bytes;
}

static void write_field(size_t address, size_t size, u64 value)
{
	memcpy(memory + address, &value, size);
}

static void write_string(size_t address, const char *text)
{
	for (; *text; text++)
		memory[address++] = *text;
}

static void write_header(size_t address, const char *signature, size_t length)
{
	write_string(address, signature);
	write_field(address + 4, 4, length);
}

static void append_field(size_t size, u64 value)
{
	write_field(table_end, size, value);
	table_end += size;
	write_field(TABLE + 4, 4, table_end - TABLE);
}

/* Resets the memory to an RSDT and an XSDT that list only the table `signature`, of `length` bytes. */
static void start_table(const char *signature, size_t length)
{
	memset(memory, 0, sizeof(memory));
	write_string(RSDP, "RSD PTR ");
	write_field(RSDP + 15, 1, 2);
	write_field(RSDP + 16, 4, RSDT);
	write_field(RSDP + 24, 8, XSDT);
	write_header(XSDT, "XSDT", 36 + 16);
	write_field(XSDT + 44, 8, TABLE);
	write_header(RSDT, "RSDT", 36 + 4);
	write_field(RSDT + 36, 4, TABLE);
	write_header(TABLE, signature, length);
	table_end = TABLE + length;
}

static void write_gas(size_t offset, bool io, unsigned access, u64 address)
{
	write_field(TABLE + offset, 1, io);
	write_field(TABLE + offset + 3, 1, access);
	write_field(TABLE + offset + 4, 8, address);
}

static void add_apic(u8 uid, u8 id, u32 flags)
{
	append_field(4, 8 << 8 | uid << 16 | (u32)id << 24);
	append_field(4, flags);
}

static void add_x2apic(u32 uid, u32 id, u32 flags)
{
	append_field(4, 9 | 16 << 8);
	append_field(4, id);
	append_field(4, flags);
	append_field(4, uid);
}

static void parse_acpi(void)
{
	cpus.count = cpus.omitted_count = 0;
	processors_add(&cpus, BOOT_ID);
	acpi_parse(read_memory, RSDP, &acpi, &cpus);
}

CASE(madt_lists_each_enabled_cpu_once_with_the_boot_cpu_first)
{
	static const u32 expected[] = { BOOT_ID, 0, 254, 0x12345678, 255 };

	start_table("APIC", 44);
	add_x2apic(9, 7, ENABLED);
	add_apic(0, 0, ENABLED);
	add_apic(1, BOOT_ID, ENABLED);
	add_apic(2, 0xff, ENABLED);
	add_apic(3, 8, CAN_BE_ONLINE);
	add_apic(4, 254, ENABLED);
	add_apic(5, 0, ENABLED);
	append_field(3, 0x7f | 3 << 8);
	add_x2apic(6, 0x12345678, ENABLED);
	add_x2apic(7, UINT32_MAX, ENABLED);
	add_x2apic(8, 300, 0);
	add_x2apic(6, 0x12345678, ENABLED);
	add_x2apic(10, 255, ENABLED);
	parse_acpi();

	assert_true(acpi.madt_is_valid);
	assert_int_equal(cpus.count, ARRAY_SIZE(expected));
	for (unsigned i = 0; i < cpus.count; i++)
		assert_int_equal(cpus.list[i].apic_id, expected[i]);
}

CASE(madt_counts_cpus_above_max_cpus)
{
	start_table("APIC", 44);
	for (unsigned i = 0; i < MAX_CPUS + 2; i++)
		add_x2apic(i, 2 * i, ENABLED);
	parse_acpi();
	assert_int_equal(cpus.count, MAX_CPUS);
	assert_int_equal(cpus.omitted_count, 2);
}

CASE(nmi_entries_are_ignored)
{
	start_table("APIC", 44);
	append_field(6, 4 | 6 << 8 | 2 << 16 | 3 << 24 | BIT(40));
	append_field(6, 4 | 6 << 8 | 1 << 16 | UINT64_C(0x41) << 40);
	append_field(8, 10 | 12 << 8 | UINT64_C(1000) << 32);
	append_field(4, 1);
	add_apic(1, BOOT_ID, ENABLED);
	add_apic(2, 1, ENABLED);
	add_x2apic(1000, 300, ENABLED);
	parse_acpi();
	assert_true(acpi.madt_is_valid);
	assert_int_equal(cpus.count, 3);
}

CASE(malformed_madt_preserves_earlier_entries)
{
	static const u16 last_entries[] = { 0 << 8, 1 << 8, 200 << 8 };

	for (size_t i = 0; i < ARRAY_SIZE(last_entries); i++) {
		start_table("APIC", 44);
		add_apic(0, 1, ENABLED);
		append_field(8, last_entries[i]);
		parse_acpi();
		assert_false(acpi.madt_is_valid);
		assert_int_equal(cpus.count, 2);
	}
}

CASE(madt_without_cpus_is_invalid)
{
	start_table("APIC", 44);
	parse_acpi();
	assert_false(acpi.madt_is_valid);
}

CASE(rsdt_replaces_an_invalid_xsdt)
{
	start_table("HPET", 56);
	write_gas(40, false, 0, 0xfed00000);
	write_field(XSDT + 4, 4, UINT32_MAX);
	parse_acpi();
	assert_int_equal(acpi.timers.hpet, 0xfed00000);
}

CASE(fadt_fields_beyond_the_table_length_are_ignored)
{
	start_table("FACP", 244);
	write_field(TABLE + 76, 4, 0x408);
	write_field(TABLE + 112, 4, BIT(8) | BIT(10));
	write_gas(116, true, 1, 0xcf9);
	write_field(TABLE + 128, 1, 0xe);
	write_gas(208, false, 3, 0xfed80808);
	parse_acpi();
	assert_true(acpi.timers.pm_timer.in_memory && acpi.timers.pm_timer_32_bits);
	assert_int_equal(acpi.timers.pm_timer.address, 0xfed80808);
	assert_true(acpi.reset_register.address == 0xcf9 && acpi.reset_value == 0xe);

	write_field(TABLE + 4, 4, 116);
	parse_acpi();
	assert_true(acpi.timers.pm_timer.address == 0x408 && !acpi.timers.pm_timer.in_memory);
	assert_int_equal(acpi.reset_register.address, 0);
}

CASE(an_mmio_uart_is_used_at_stride_4_with_its_divisor_unchanged)
{
	enum { THR, LCR = 3, LSR = 5 };
	u32 registers[8] = { [THR] = 0x1a, [LCR] = 0x1b, [LSR] = 0x60 };

	start_table("SPCR", 80);
	write_gas(40, false, 3, 0xfe03e000);
	parse_acpi();
	assert_int_equal(acpi.console.address, 0xfe03e000);

	struct uart uart = acpi.console;

	uart.address = (u64)registers;
	assert_true(uart_is_present(&uart));
	uart_start(&uart);
	assert_true(registers[THR] == 0x1a && registers[LCR] == 0x1b);
	assert_true(uart_can_send(&uart));
	uart_send(&uart, 'x');
	assert_int_equal(registers[THR], 'x');
}

CASE(spcr_baud_rate_and_clock_depend_on_the_revision)
{
	u8 registers[8] = { 0 };

	start_table("SPCR", 88);
	write_gas(40, false, 9, 0xfe03e000);
	write_field(TABLE + 58, 1, 7);
	write_field(TABLE + 76, 4, 48000000);
	write_field(TABLE + 80, 4, 1500000);
	write_field(TABLE + 8, 1, 2);
	parse_acpi();
	assert_true(acpi.console.width == 1 && acpi.console.baud == 115200 && !acpi.console.clock);

	write_field(TABLE + 8, 1, 4);
	parse_acpi();
	acpi.console.address = (u64)registers;
	uart_start(&acpi.console);
	assert_int_equal(registers[0], 2);
	assert_int_equal(acpi.console.baud, 1500000);
}

CASE(spcr_register_width_comes_from_the_address_the_access_size_or_the_bit_width)
{
	static const struct {
		u64 address;
		unsigned bit_width, access_size, expected_width;
	} cases[] = {
		{ 0xfedc9000, 8, 0, 4 }, /* ASUS PN50 */
		{ 0xfedd1000, 8, 1, 4 },  { 0xfe03e000, 8, 0, 1 },  { 0xfe03e000, 0, 0, 1 },
		{ 0xfe03e000, 32, 0, 4 }, { 0xfe03e000, 32, 1, 1 }, { 0xfe03e000, 8, 2, 2 },
		{ 0xfe03e000, 64, 4, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_table("SPCR", 80);
		write_gas(40, false, cases[i].access_size, cases[i].address);
		write_field(TABLE + 41, 1, cases[i].bit_width);
		parse_acpi();
		assert_int_equal(acpi.console.width, cases[i].expected_width);
	}
}

CASE(spcr_without_a_16550_is_ignored)
{
	start_table("SPCR", 80);
	write_gas(40, false, 1, 0x3f8);
	parse_acpi();
	assert_int_equal(acpi.console.address, 0);

	write_gas(40, false, 3, 0xfe000000);
	write_field(TABLE + 36, 1, 3);
	parse_acpi();
	assert_int_equal(acpi.console.address, 0);
}

static void start_smbios(void)
{
	static const char structures[] = "\0\6\0\0\1\2"
					 "Fw Inc.\0"
					 " 1.2 \0\0"
					 "\1\6\0\0\1\1"
					 "To Be Filled By O.E.M.\0\0"
					 "\2\6\0\0\2\1"
					 "Board 9\0"
					 "Maker\0\0"
					 "\x7f\4\0\0\0";

	memset(memory, 0, TABLE);
	write_string(RSDP, "_SM3_");
	write_field(RSDP + 0x0c, 4, sizeof(structures));
	write_field(RSDP + 0x10, 8, TABLE);
	memcpy(memory + TABLE, structures, sizeof(structures));
}

CASE(board_name_replaces_a_placeholder_system_name)
{
	static struct boot_info info;

	start_smbios();
	smbios_parse(read_memory, RSDP, &info);
	assert_string_equal(info.vendor, "Maker");
	assert_string_equal(info.product, "Board 9");
	assert_string_equal(info.firmware, "Fw Inc. 1.2");
}

CASE(only_a_placeholder_system_name_is_replaced_by_the_board_name)
{
	static const char *const cases[][2] = {
		{ "Super Server", "Board 9" },
		{ "All Series", "Board 9" },
		{ "Default String", "Board 9" },
		{ "Not Specified", "Board 9" },
		{ " ", "Board 9" },
		{ "Super Server 1029U", "Super Server 1029U" },
		{ "PowerEdge R740", "PowerEdge R740" },
	};
	const size_t name_address = TABLE + 27; /* the system structure's only string */
	static struct boot_info info;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_smbios();
		memset(memory + name_address, ' ', strlen("To Be Filled By O.E.M."));
		write_string(name_address, cases[i][0]);
		smbios_parse(read_memory, RSDP, &info);
		assert_string_equal(info.product, cases[i][1]);
	}
}

/* The sanitizers detect out-of-bounds accesses. `make fuzz` covers more inputs. */
CASE(corrupt_tables_cause_no_out_of_bounds_access)
{
	static struct boot_info info;

	for (unsigned iteration = 0; iteration < 2000; iteration++) {
		start_table("APIC", 44);
		add_apic(0, 1, ENABLED);
		add_x2apic(1, 300, ENABLED);
		if (iteration % 2)
			start_smbios();
		for (unsigned i = 0; i < 20; i++)
			memory[lrand48() % (TABLE + 80)] = lrand48();
		parse_acpi();
		smbios_parse(read_memory, RSDP, &info);
		assert_int_equal(cpus.list[0].apic_id, BOOT_ID);
		assert_in_range(strlen(info.product), 0, BOOT_NAME_SIZE - 1);
	}
}
