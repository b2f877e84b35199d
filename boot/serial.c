/*
 * Selects the UARTs: the one in console=, else the firmware's console (SPCR), else every UART that is
 * detected.
 */
#include "cpu/paging.h"
#include "uart_layouts.h"
#include "uefi.h"

/* Offsets in PCI configuration space are in units of 32-bit words. */
#define PCI_ID		   0
#define ID_VENDOR	   BITS(15, 0)
#define ID_DEVICE	   BITS(31, 16)
#define PCI_CLASS	   2
#define CLASS_AND_SUBCLASS BITS(31, 16)
#define CLASS_SERIAL	   0x0700
#define CLASS_INTERFACE	   BITS(15, 8)
#define INTERFACE_16950	   6
#define PCI_BAR0	   4
#define BAR_IO		   BIT(0)
#define BAR_64_BITS	   BIT(2)
#define BAR_IO_ADDRESS	   BITS(15, 2)
#define BAR_MEMORY_ADDRESS BITS(31, 4)
#define PCI_CAPABILITIES   13
#define PCI_WORDS	   64

#define CAPABILITY_ID	 BITS(7, 0)
#define CAPABILITY_NEXT	 BITS(15, 10) /* in words */
#define CAPABILITY_FIRST BITS(7, 2)
#define CAPABILITY_POWER 1
#define POWER_STATE	 BITS(1, 0)
#define POWER_UP_US	 10000

static bool is_uart_mapped(const struct uart *uart)
{
	return !uart->width || read_mapped(uart->address, UART_REGISTERS * uart->width);
}

static bool add_probed_uart(struct uarts *uarts, struct uart uart, bool (*probe)(const struct uart *))
{
	for (unsigned i = 0; i < uarts->count; i++) {
		if (uarts->list[i].address == uart.address)
			return true;
	}
	if (!uart.address || uarts->count == MAX_UARTS || !is_uart_mapped(&uart) || !probe(&uart))
		return false;
	uarts->list[uarts->count++] = uart;
	return true;
}

/* Adds a UART from SPCR or DBG2 if it responds. Returns true if its scratch register also works. */
static bool add_acpi_uart(struct uarts *uarts, struct uart uart)
{
	bool can_probe =
		uart.address && (!uart.width || read_mapped(uart.address, UART_REGISTERS * sizeof(u32)));
	bool is_verified = can_probe && uart_probe_width(&uart);

	return add_probed_uart(uarts, uart, uart_is_present) && is_verified;
}

static struct uart make_io_uart(u64 port)
{
	return (struct uart){ .address = port, .clock = UART_PC_CLOCK };
}

static u32 read_config_word(EFI_PCI_IO_PROTOCOL *pci, unsigned word)
{
	u32 value = 0;

	pci->Pci.Read(pci, EfiPciIoWidthUint32, word * sizeof(u32), 1, &value);
	return value;
}

/* Puts the device in power state D0. Leaving D3 may reset the device, so `bars` is written back to it. */
static void set_power_state_d0(EFI_PCI_IO_PROTOCOL *pci, u32 bars[2])
{
	unsigned word = FIELD_GET(CAPABILITY_FIRST, read_config_word(pci, PCI_CAPABILITIES));

	for (unsigned capability_count = 0; word && capability_count < PCI_WORDS; capability_count++) {
		u32 header = read_config_word(pci, word);
		u32 control = read_config_word(pci, word + 1);

		if (FIELD_GET(CAPABILITY_ID, header) == CAPABILITY_POWER && control & POWER_STATE) {
			control &= ~POWER_STATE;
			pci->Pci.Write(pci, EfiPciIoWidthUint32, (word + 1) * sizeof(u32), 1, &control);
			boot_services->Stall(POWER_UP_US);
			pci->Pci.Write(pci, EfiPciIoWidthUint32, PCI_BAR0 * sizeof(u32), 2, bars);
		}
		word = FIELD_GET(CAPABILITY_NEXT, header);
	}
}

static void add_pci_uart(struct uarts *uarts, EFI_PCI_IO_PROTOCOL *pci)
{
	u32 class = read_config_word(pci, PCI_CLASS);

	if (FIELD_GET(CLASS_AND_SUBCLASS, class) != CLASS_SERIAL ||
	    FIELD_GET(CLASS_INTERFACE, class) > INTERFACE_16950)
		return;

	u32 bars[] = { read_config_word(pci, PCI_BAR0), read_config_word(pci, PCI_BAR0 + 1) };

	set_power_state_d0(pci, bars);
	pci->Attributes(pci, EfiPciIoAttributeOperationEnable,
			bars[0] & BAR_IO ? EFI_PCI_IO_ATTRIBUTE_IO : EFI_PCI_IO_ATTRIBUTE_MEMORY, NULL);

	u32 id = read_config_word(pci, PCI_ID);
	bool is_io_bar = bars[0] & BAR_IO;
	u64 upper_half = bars[0] & BAR_64_BITS ? (u64)bars[1] << 32 : 0;
	u64 address = is_io_bar ? bars[0] & BAR_IO_ADDRESS : (bars[0] & BAR_MEMORY_ADDRESS) | upper_half;
	const struct pci_uart_layout *layout =
		find_pci_uart_layout(FIELD_GET(ID_VENDOR, id), FIELD_GET(ID_DEVICE, id), is_io_bar);

	/* An unassigned BAR plus an offset is another device's address: 0xc0 is the DMA controller. */
	if (!address)
		return;
	if (layout) {
		for (unsigned i = 0; i < layout->port_count; i++)
			add_probed_uart(uarts, get_pci_uart(layout, address, i), uart_has_scratch);
	} else if (is_io_bar) {
		add_probed_uart(uarts, make_io_uart(address), uart_has_scratch);
	} else if (!add_probed_uart(uarts, (struct uart){ .address = address, .width = sizeof(u32) },
				    uart_has_scratch)) {
		/* Configuration space does not give the register stride. */
		add_probed_uart(uarts, (struct uart){ .address = address, .width = sizeof(u8) },
				uart_has_scratch);
	}
}

static void add_detected_uarts(struct uarts *uarts, const struct acpi *acpi)
{
	const EFI_GUID pci_io = EFI_PCI_IO_PROTOCOL_GUID;
	UINTN count;
	EFI_HANDLE *handles = find_handles(pci_io, &count);

	for (unsigned i = 0; i < acpi->debug_port_count; i++)
		add_acpi_uart(uarts, acpi->debug_ports[i]);
	add_probed_uart(uarts, make_io_uart(COM1), uart_has_scratch);
	add_probed_uart(uarts, make_io_uart(COM2), uart_has_scratch);
	for (UINTN i = 0; i < count; i++)
		add_pci_uart(uarts, find_protocol(handles[i], pci_io));
}

static struct uart make_uart_from_option(const struct console_option *option)
{
	if (option->type == CONSOLE_IO)
		return make_io_uart(option->address);
	return (struct uart){ .address = option->address, .width = option->register_width };
}

static void set_baud(struct uart *uart, u32 baud)
{
	uart->baud = baud;
	if (!uart->clock)
		uart->clock = is_amd_fch_uart(uart->address) ? FCH_UART_CLOCK : UART_PC_CLOCK;
}

void find_uarts(struct boot_info *info, const struct acpi *acpi)
{
	const struct console_option *option = &info->options.console;
	struct uarts *uarts = &info->uarts;

	if (option->type == CONSOLE_NONE)
		return;
	if (option->type != CONSOLE_AUTO &&
	    !add_probed_uart(uarts, make_uart_from_option(option), uart_is_present))
		boot_warn(info, "no UART responds at 0x%lx, the address in console=; using console=auto",
			  option->address);
	if (!uarts->count && !add_acpi_uart(uarts, acpi->console))
		add_detected_uarts(uarts, acpi);
	for (unsigned i = 0; option->baud && i < uarts->count; i++)
		set_baud(&uarts->list[i], option->baud);
}
