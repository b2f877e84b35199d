/* Tests the register layouts of UARTs that QEMU does not emulate. */
#include "case.h"

#include <string.h>

#include "boot/uart_layouts.h"

CASE(declared_width_is_preserved_if_the_scratch_test_passes)
{
	u32 registers[UART_REGISTERS] = { 0 };
	struct uart uart = { .address = (u64)registers, .width = 1 };

	assert_true(uart_probe_width(&uart));
	assert_int_equal(uart.width, 1);
	assert_int_equal(registers[UART_REGISTERS - 1], 0);
}

/* Bytes between the 32-bit registers read as all ones, like an unclaimed address. */
CASE(a_declared_width_that_is_too_small_becomes_4)
{
	u32 registers[UART_REGISTERS];
	struct uart uart = { .address = (u64)registers, .width = 1, .baud = 9600 };

	for (unsigned i = 0; i < UART_REGISTERS; i++)
		registers[i] = 0xffffff00;
	assert_true(uart_probe_width(&uart));
	assert_true(uart.width == 4 && uart.baud == 9600);
}

CASE(absent_uart_preserves_its_declared_width)
{
	u32 registers[UART_REGISTERS];
	struct uart uart = { .address = (u64)registers, .width = 1 };

	memset(registers, 0xff, sizeof(registers));
	assert_false(uart_probe_width(&uart));
	assert_int_equal(uart.width, 1);
}

CASE(wch_ports_start_at_offset_0xc0)
{
	const struct pci_uart_layout *layout = find_pci_uart_layout(0x1c00, 0x3253, true);

	assert_non_null(layout);
	assert_int_equal(layout->port_count, 2);
	assert_int_equal(get_pci_uart(layout, 0xe000, 0).address, 0xe0c0);
	assert_int_equal(get_pci_uart(layout, 0xe000, 1).address, 0xe0c8);
	assert_int_equal(get_pci_uart(layout, 0xe000, 1).width, 0);
}

CASE(an_oxford_native_port_is_programmed_at_offset_0x1000_for_its_clock)
{
	static u8 bar[16 * KIB];
	const struct pci_uart_layout *layout = find_pci_uart_layout(0x1415, 0xc158, false);

	assert_non_null(layout);
	assert_int_equal(layout->port_count, 2);

	struct uart uart = get_pci_uart(layout, (u64)bar, 1);

	uart_start(&uart);
	assert_int_equal(bar[0x1200], 34); /* 62.5 MHz / 16 / 115200 */
	assert_int_equal(bar[0x1203], 3);  /* 8N1 */
}

CASE(cards_with_a_port_at_offset_0_have_no_layout)
{
	assert_null(find_pci_uart_layout(0x1415, 0xc140, true)); /* OXPCIe952 in legacy mode */
	assert_null(find_pci_uart_layout(0x1415, 0x9501, false));
	assert_null(find_pci_uart_layout(0x1c00, 0x3853, true)); /* CH384 8S */
	assert_null(find_pci_uart_layout(0x1b36, 0x0002, true));
}
