/* This is a polled driver for 16550-compatible UARTs. */
#pragma once

#include "lib/format.h"

#define UART_PC_CLOCK  1843200
#define UART_REGISTERS 8

struct uart {
	u64 address;
	unsigned width;	    /* MMIO register width of 1, 2 or 4 bytes; 0 for I/O ports */
	u32 baud;	    /* 0 preserves the rate that the firmware configured, if any */
	u32 clock;	    /* in Hz; if 0 (unknown), the divisor is never changed */
	unsigned fifo_size; /* capacity of the transmit FIFO in bytes */
};

/*
 * uart_is_present() checks that LSR does not read as all ones. uart_has_scratch() also tests the scratch
 * register, for an address that neither the firmware nor the user supplied.
 */
bool uart_is_present(const struct uart *uart);
bool uart_has_scratch(const struct uart *uart);

/*
 * Runs uart_has_scratch() on a UART whose `width` comes from a firmware table and may be too small. If the
 * test fails at that width and passes at 4 bytes, sets `width` to 4.
 */
bool uart_probe_width(struct uart *uart);

/*
 * Initializes the UART. Sets `fifo_size`, and sets `baud` to the effective rate, or to 0 if that is unknown.
 */
void uart_start(struct uart *uart);

bool uart_can_send(const struct uart *uart);
bool uart_is_tx_empty(const struct uart *uart);
void uart_send(const struct uart *uart, u8 byte);

/* Discards the received bytes. Returns true if one had no parity, framing or break error. */
bool uart_drain_input(const struct uart *uart);

/* Appends the address and baud rate of `uart` to `text` in the syntax of console=. */
void text_add_uart(struct text *text, const struct uart *uart);
