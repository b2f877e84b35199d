/* Writes to the serial consoles, and records all output in a transcript. Only the boot CPU prints. */
#pragma once

#include "console/uart.h"
#include "lib/string.h"

#define MAX_UARTS 4

/* The transcript is a ring buffer that retains the last TRANSCRIPT_SIZE bytes. */
#define TRANSCRIPT_SIZE (4 * MIB)

struct uarts {
	struct uart list[MAX_UARTS];
	unsigned count;
};

void console_init(const struct uarts *selected_uarts);

/*
 * Writes `length` bytes to the transcript and to every port, converting LF to CR LF. A stalled port is
 * skipped, and receives the missed bytes from the transcript when it recovers.
 */
void console_write(const char *bytes, size_t length);

/* Appends ` console=io:0x3f8,115200 screen=1280x800` to `text`, for the log's `machine` line. */
void console_describe(struct text *text);

/*
 * Returns the contiguous part of the transcript at *position, which starts at 0, and advances *position. The
 * span is empty at the end of the transcript.
 */
struct span console_read_transcript(u64 *position);

/* Waits until every port that is not stalled has transmitted its last byte. */
void console_flush(void);

/* Resends the whole transcript to each port that has received a key press. */
void console_replay_on_key(void);

/* Appends `list` to `text` in the form "io:0x3f8,115200+io:0x2f8,115200", or "none". */
void text_add_uarts(struct text *text, const struct uarts *list);
