#include "console/console.h"

#include "console/display.h"
#include "cpu/paging.h"
#include "cpu/time.h"
#include "cpu/x86.h"

/* The timeout exceeds the 0.5 s that a full FIFO takes to drain at 300 baud. */
#define TX_TIMEOUT_US (2 * US_PER_SECOND)
#define ECHO_DRAIN_US (200 * US_PER_MS)

struct port {
	const struct uart *uart;
	u64 position; /* transcript offset of the next byte to send */
	bool sent_carriage_return;
	bool is_stalled;
};

static struct uarts uarts;
static struct port ports[MAX_UARTS];
static char *transcript;
static u64 written_count;

static u64 get_oldest_position(void)
{
	return written_count - min_u64(written_count, TRANSCRIPT_SIZE);
}

struct span console_read_transcript(u64 *position)
{
	u64 start = max_u64(*position, get_oldest_position());
	u64 offset = start % TRANSCRIPT_SIZE;
	u64 length = min_u64(written_count - start, TRANSCRIPT_SIZE - offset);

	*position = start + length;
	return (struct span){ transcript + offset, length };
}

/*
 * Polls until `is_ready` returns true, and returns false after TX_TIMEOUT_US. A port that timed out is marked
 * stalled, and later calls do not wait for it until it becomes ready again.
 */
static bool wait_for_port(struct port *port, bool (*is_ready)(const struct uart *))
{
	u64 deadline = 0;

	while (!is_ready(port->uart)) {
		if (!deadline)
			deadline = get_time_us() + TX_TIMEOUT_US;
		if (port->is_stalled || get_time_us() > deadline) {
			port->is_stalled = !is_ready(port->uart);
			return !port->is_stalled;
		}
		cpu_relax();
	}
	port->is_stalled = false;
	return true;
}

static void fill_tx_fifo(struct port *port)
{
	port->position = max_u64(port->position, get_oldest_position());
	for (unsigned free_count = port->uart->fifo_size; free_count && port->position < written_count;
	     free_count--) {
		char c = transcript[port->position % TRANSCRIPT_SIZE];

		port->sent_carriage_return = c == '\n' && !port->sent_carriage_return;
		uart_send(port->uart, port->sent_carriage_return ? '\r' : c);
		port->position += !port->sent_carriage_return;
	}
}

/* Sends one FIFO load to each port in round-robin order, so that the ports transmit in parallel. */
static void send_pending_bytes(void)
{
	for (bool sent = true; sent;) {
		sent = false;
		for (struct port *port = ports; port < ports + uarts.count; port++) {
			if (port->position < written_count && wait_for_port(port, uart_can_send)) {
				fill_tx_fifo(port);
				sent = true;
			}
		}
	}
}

void console_write(const char *bytes, size_t length)
{
	while (length) {
		u64 offset = written_count % TRANSCRIPT_SIZE;
		u64 chunk_size = min_u64(length, TRANSCRIPT_SIZE - offset);

		memcpy(transcript + offset, bytes, chunk_size);
		written_count += chunk_size;
		bytes += chunk_size;
		length -= chunk_size;
	}
	send_pending_bytes();
}

/* Sends CR LF to separate the log from earlier output, such as the firmware's escape sequences. */
static void send_line_break(struct port *port)
{
	for (const char *c = "\r\n"; *c && wait_for_port(port, uart_can_send); c++)
		uart_send(port->uart, *c);
}

void console_init(const struct uarts *selected_uarts)
{
	uarts = *selected_uarts;
	transcript = memory_reserve(TRANSCRIPT_SIZE, PAGE_SIZE);

	for (unsigned i = 0; i < uarts.count; i++) {
		struct uart *uart = &uarts.list[i];

		if (uart->width)
			paging_map_device(uart->address, UART_REGISTERS * uart->width);
		ports[i].uart = uart;
		wait_for_port(&ports[i], uart_is_tx_empty);
		uart_start(uart);
		send_line_break(&ports[i]);
	}
}

void console_flush(void)
{
	for (unsigned i = 0; i < uarts.count; i++)
		ports[i].is_stalled = false;
	send_pending_bytes();
	for (unsigned i = 0; i < uarts.count; i++)
		wait_for_port(&ports[i], uart_is_tx_empty);
}

void console_replay_on_key(void)
{
	for (struct port *port = ports; port < ports + uarts.count; port++) {
		if (!uart_drain_input(port->uart))
			continue;
		*port = (struct port){ .uart = port->uart };
		send_line_break(port);
		console_flush();

		/* Discard the terminal's echo of the log, which would otherwise count as a key press. */
		do
			cpu_sleep_us(ECHO_DRAIN_US);
		while (uart_drain_input(port->uart));
	}
	send_pending_bytes();
}

void text_add_uarts(struct text *text, const struct uarts *list)
{
	if (!list->count)
		text_add(text, "none");
	for (unsigned i = 0; i < list->count; i++) {
		if (i)
			text_add(text, "+");
		text_add_uart(text, &list->list[i]);
	}
}

void console_describe(struct text *text)
{
	text_add(text, " console=");
	text_add_uarts(text, &uarts);
	text_add(text, " screen=");
	text_add_display(text);
}
