/* Lists the UARTs whose register layout neither ACPI nor PCI configuration space describes reliably. */
#pragma once

#include "console/uart.h"

/* AMD's FCH has up to five UARTs at fixed addresses. Linux drives them (AMDI0020) with these parameters. */
#define FCH_UART_FIRST		0xfedc9000
#define FCH_UART_LAST		0xfedd1000
#define FCH_UART_CLOCK		48000000
#define FCH_UART_REGISTER_WIDTH 4

#define PCI_VENDOR_OXFORD 0x1415
#define PCI_VENDOR_REDHAT 0x1b36
#define PCI_VENDOR_WCH	  0x1c00
#define OXFORD_PCIE_CLOCK 62500000

/* Describes the ports of a PCI serial card. All of them are in BAR0. */
struct pci_uart_layout {
	u16 vendor_id, device_id, device_id_mask;
	unsigned register_width; /* as `width` in struct uart: 0 for an I/O BAR */
	unsigned port_count, first_offset, port_stride;
	u32 clock;
};

static inline bool is_amd_fch_uart(u64 address)
{
	return address >= FCH_UART_FIRST && address <= FCH_UART_LAST;
}

/* Returns NULL for a card that is not listed. Linux's 8250_pci and parport_serial use the same offsets. */
static inline const struct pci_uart_layout *find_pci_uart_layout(u16 vendor_id, u16 device_id, bool is_io_bar)
{
	static const struct pci_uart_layout layouts[] = {
		{ PCI_VENDOR_WCH, 0x3250, 0xffff, 0, 2, 0xc0, 8, UART_PC_CLOCK }, /* CH382 2S1P */
		{ PCI_VENDOR_WCH, 0x3253, 0xffff, 0, 2, 0xc0, 8, UART_PC_CLOCK }, /* CH382 2S */
		{ PCI_VENDOR_WCH, 0x3470, 0xffff, 0, 4, 0xc0, 8, UART_PC_CLOCK }, /* CH384 4S */

		/* These are QEMU's pci-serial-2x and pci-serial-4x. */
		{ PCI_VENDOR_REDHAT, 0x0003, 0xffff, 0, 2, 0, 8, UART_PC_CLOCK },
		{ PCI_VENDOR_REDHAT, 0x0004, 0xffff, 0, 4, 0, 8, UART_PC_CLOCK },

		/*
		 * These are the OXPCIe952 with 2 ports, the 954, the 958 and all other models, in native
		 * mode. In legacy mode BAR0 is an I/O BAR.
		 */
		{ PCI_VENDOR_OXFORD, 0xc150, 0xfff0, 1, 2, 0x1000, 0x200, OXFORD_PCIE_CLOCK },
		{ PCI_VENDOR_OXFORD, 0xc200, 0xff00, 1, 4, 0x1000, 0x200, OXFORD_PCIE_CLOCK },
		{ PCI_VENDOR_OXFORD, 0xc300, 0xff00, 1, 8, 0x1000, 0x200, OXFORD_PCIE_CLOCK },
		{ PCI_VENDOR_OXFORD, 0xc000, 0xf000, 1, 1, 0x1000, 0x200, OXFORD_PCIE_CLOCK },
	};

	for (const struct pci_uart_layout *layout = layouts; layout < layouts + ARRAY_SIZE(layouts);
	     layout++) {
		if (vendor_id == layout->vendor_id &&
		    (device_id & layout->device_id_mask) == layout->device_id &&
		    is_io_bar == !layout->register_width)
			return layout;
	}
	return NULL;
}

static inline struct uart get_pci_uart(const struct pci_uart_layout *layout, u64 bar_address, u64 port_index)
{
	return (struct uart){ .address =
				      bar_address + layout->first_offset + port_index * layout->port_stride,
			      .width = layout->register_width,
			      .clock = layout->clock };
}
