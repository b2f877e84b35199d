/* Extracts the logs from console output. Memory use does not grow with the amount of unrelated output. */
#pragma once

#include "log.h"

/* The buffer has space for twice the longest log line, and for a prefix of the same size. */
#define CAPTURE_LINE_SIZE (4 * LOG_MAX_LINE_LENGTH)

#define CAPTURE_SUFFIX_SIZE 64
#define CAPTURE_BANNER_SIZE 256

enum escape_state { ESCAPE_NONE, ESCAPE_STARTED, ESCAPE_INTERMEDIATE, ESCAPE_IN_SEQUENCE, ESCAPE_IN_STRING };

/* Reassembles a log line that a terminal wrapped into several rows. */
struct unwrapper {
	bool is_disabled;    /* a row of this log exceeded the wrap width, so the log is not wrapped */
	bool has_row_prefix; /* the prefix was added after wrapping, so every row has it */
	size_t prefix_length;
	size_t last_row_width, last_row_trailing_spaces;
	size_t length;
	char line[CAPTURE_LINE_SIZE + 1];
};

struct capture {
	const char *file;
	/* If this is not NULL, it is called for each line after log_add_line(). */
	void (*on_line)(const struct log *log, const char *line, void *context);
	void *context;

	GPtrArray *logs; /* logs that have ended */
	struct log *current;
	char banner[CAPTURE_BANNER_SIZE]; /* banner of a boot whose log has not started, or "" */
	bool previous_row_is_banner;
	char suffix[CAPTURE_SUFFIX_SIZE]; /* the text after LOG_FIRST_LINE, expected on every row */
	struct unwrapper unwrapper;
	enum escape_state escape;
	char previous;
	size_t length;
	char line[CAPTURE_LINE_SIZE + 1];
};

void capture_start(struct capture *capture, const char *file);
void capture_feed(struct capture *capture, const char *bytes, size_t count);

/* Returns whether the last log has reached its verdict and no other log has begun. */
bool capture_is_at_verdict(const struct capture *capture);

/*
 * Returns the validated logs. If the input had none, returns one log with `is_recognised` false and a problem
 * that states this.
 */
GPtrArray *capture_finish(struct capture *capture);

/* Sets `boot` and `boots` of each log from its index in `logs`. */
void assign_boot_numbers(GPtrArray *logs);
