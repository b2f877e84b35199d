#include "console/uart.h"

#include "cpu/x86.h"

#define DATA	     0
#define DIVISOR_LOW  0 /* while LCR_DLAB is set */
#define DIVISOR_HIGH 1

#define IER 1

#define FCR	   2
#define FCR_ENABLE BIT(0)
#define IIR	   2
#define IIR_FIFOS  BITS(7, 6)

#define LCR	 3
#define LCR_8N1	 0x03
#define LCR_DLAB BIT(7)

#define MCR	4
#define MCR_DTR BIT(0)
#define MCR_RTS BIT(1)

#define LSR	   5
#define LSR_DR	   BIT(0)
#define LSR_ERRORS BITS(4, 2) /* parity, framing, break */
#define LSR_THRE   BIT(5)
#define LSR_TEMT   BIT(6)

#define SCRATCH 7

#define LSR_NO_DEVICE 0xff
#define FIFO_SIZE     16
#define OVERSAMPLING  16
#define DEFAULT_BAUD  115200
#define INPUT_POLLS   4096

static u8 read_register(const struct uart *uart, unsigned reg)
{
	u64 address = uart->address + reg * uart->width;

	switch (uart->width) {
	case sizeof(u8):
		return *(volatile u8 *)address;
	case sizeof(u16):
		return *(volatile u16 *)address;
	case sizeof(u32):
		return *(volatile u32 *)address;
	default:
		return inb(uart->address + reg);
	}
}

static void write_register(const struct uart *uart, unsigned reg, u8 value)
{
	u64 address = uart->address + reg * uart->width;

	switch (uart->width) {
	case sizeof(u8):
		*(volatile u8 *)address = value;
		break;
	case sizeof(u16):
		*(volatile u16 *)address = value;
		break;
	case sizeof(u32):
		*(volatile u32 *)address = value;
		break;
	default:
		outb(uart->address + reg, value);
	}
}

bool uart_is_present(const struct uart *uart)
{
	return read_register(uart, LSR) != LSR_NO_DEVICE;
}

static bool test_scratch_register(const struct uart *uart, u8 pattern)
{
	write_register(uart, SCRATCH, pattern);
	return uart_is_present(uart) && read_register(uart, SCRATCH) == pattern;
}

bool uart_has_scratch(const struct uart *uart)
{
	return uart_is_present(uart) && test_scratch_register(uart, 0x5a) &&
	       test_scratch_register(uart, 0xa5);
}

bool uart_probe_width(struct uart *uart)
{
	struct uart widened = { .address = uart->address, .width = sizeof(u32) };

	if (uart_has_scratch(uart))
		return true;
	if (!uart->width || uart->address % widened.width || !uart_has_scratch(&widened))
		return false;
	uart->width = widened.width;
	return true;
}

static void set_baud_rate(struct uart *uart)
{
	bool is_configured = read_register(uart, LCR) == LCR_8N1;

	write_register(uart, LCR, LCR_DLAB | LCR_8N1);

	unsigned divisor = read_register(uart, DIVISOR_HIGH) << 8 | read_register(uart, DIVISOR_LOW);

	if (uart->baud || !is_configured || !divisor) {
		u64 ticks = (u64)OVERSAMPLING * (uart->baud ? uart->baud : DEFAULT_BAUD);

		divisor = min_u64(max_u64((uart->clock + ticks / 2) / ticks, 1), UINT16_MAX);
		write_register(uart, DIVISOR_LOW, divisor);
		write_register(uart, DIVISOR_HIGH, divisor >> 8);
	}
	write_register(uart, LCR, LCR_8N1);
	uart->baud = uart->clock / OVERSAMPLING / divisor;
}

void uart_start(struct uart *uart)
{
	if (uart->clock)
		set_baud_rate(uart);
	else
		uart->baud = 0;
	write_register(uart, IER, 0);

	/*
	 * This write also disables automatic flow control, which would block transmission until CTS is
	 * asserted.
	 */
	write_register(uart, MCR, MCR_DTR | MCR_RTS);
	write_register(uart, FCR, FCR_ENABLE);
	uart->fifo_size = (read_register(uart, IIR) & IIR_FIFOS) == IIR_FIFOS ? FIFO_SIZE : 1;
}

bool uart_can_send(const struct uart *uart)
{
	return read_register(uart, LSR) & LSR_THRE;
}

bool uart_is_tx_empty(const struct uart *uart)
{
	return read_register(uart, LSR) & LSR_TEMT;
}

void uart_send(const struct uart *uart, u8 byte)
{
	write_register(uart, DATA, byte);
}

bool uart_drain_input(const struct uart *uart)
{
	bool has_valid_byte = false;

	for (unsigned poll_count = 0; poll_count < INPUT_POLLS; poll_count++) {
		u8 status = read_register(uart, LSR);

		if (!(status & LSR_DR))
			break;
		read_register(uart, DATA);
		has_valid_byte = has_valid_byte || !(status & LSR_ERRORS);
	}
	return has_valid_byte;
}

void text_add_uart(struct text *text, const struct uart *uart)
{
	if (uart->width)
		text_add(text, "mmio%u:0x%lx", uart->width * 8, uart->address);
	else
		text_add(text, "io:0x%lx", uart->address);
	if (uart->baud)
		text_add(text, ",%u", uart->baud);
}
