/* Declares the options of a run and their parser. docs/options.md describes them. */
#pragma once

#include "lib/cpuset.h"
#include "lib/format.h"

#define OPTIONS_FILE	   "pmutest.cfg"
#define OPTIONS_FILE_LIMIT (64 * KIB)
#define OPTION_LIST_SIZE   1024
#define OPTION_EVENT_SIZE  3072 /* the longest list, since --events expands each name */
#define OPTION_NAME_SIZE   128

#define COM1 0x3f8
#define COM2 0x2f8

enum effort { EFFORT_FULL, EFFORT_QUICK };
enum finish_action { FINISH_HALT, FINISH_POWEROFF, FINISH_REBOOT };
enum firmware_mode { FIRMWARE_STAY, FIRMWARE_EXIT };
enum console_type { CONSOLE_AUTO, CONSOLE_NONE, CONSOLE_IO, CONSOLE_MMIO };

struct console_option {
	enum console_type type;
	u64 address;
	unsigned register_width; /* for CONSOLE_MMIO: 1, 2 or 4 bytes */
	u32 baud;		 /* 0 if not given */
};

enum option {
	OPTION_EFFORT,
	OPTION_STIMULUS,
	OPTION_TESTS,
	OPTION_CPUS,
	OPTION_REQUIRE,
	OPTION_REPEAT,
	OPTION_DURATION,
	OPTION_ITERATIONS,
	OPTION_EVENT,
	OPTION_WORKLOAD,
	OPTION_PERIOD,
	OPTION_FREQ,
	OPTION_EXPECT,
	OPTION_INTRUSIVE,
	OPTION_FIRMWARE,
	OPTION_CONSOLE,
	OPTION_FINISH,
	OPTION_LABEL,
	OPTION_VERBOSE,
	OPTION_SAVE,
	OPTION_COUNT
};

/* Records the source of an option's value. `line` is the line number for FROM_FILE. */
struct option_origin {
	enum { FROM_DEFAULT, FROM_FILE, FROM_ARGUMENTS } source;
	unsigned line;
};

/* Unless noted otherwise, an unset number is 0 and an unset string is empty. */
struct options {
	enum effort effort;
	u64 stimulus;	    /* 1 by default */
	struct cpuset cpus; /* empty for all */
	u64 repeat;
	u64 duration; /* seconds */
	u64 iterations;
	u64 period;
	u64 freq;

	/* These are comma-separated lists. Repeated assignments from the same source are concatenated. */
	char tests[OPTION_LIST_SIZE];
	char require[OPTION_LIST_SIZE];
	char event[OPTION_EVENT_SIZE];
	char expect[OPTION_LIST_SIZE];

	char workload[OPTION_NAME_SIZE];
	char label[OPTION_NAME_SIZE];
	struct console_option console;
	enum finish_action finish;
	enum firmware_mode firmware;
	bool intrusive;
	bool verbose;
	bool save; /* true by default */

	struct option_origin origin[OPTION_COUNT];
};

void options_init(struct options *options);

/*
 * These parsers return false on invalid input, and write the first error message to `error` if it is empty.
 * Valid options still take effect, so that the error is printed on the requested console.
 */
bool options_parse_file(struct options *options, const char *bytes, size_t size, struct text *error);
bool options_parse_arguments(struct options *options, const char *line, struct text *error);

/* Parses one KEY=VALUE `assignment`, such as an element of argv. The value may contain spaces and quotes. */
bool options_parse_one(struct options *options, const char *assignment, struct text *error);

/* Returns false, with a message in `error`, if options conflict. Call it after all sources are parsed. */
bool options_check(const struct options *options, struct text *error);

static inline bool option_is_set(const struct options *options, enum option option)
{
	return options->origin[option].source != FROM_DEFAULT;
}

const char *option_get_name(enum option option);

/* Appends an error prefix such as "pmutest.cfg line 3: " if `option` was set in the file. */
void text_add_option_origin(struct text *text, const struct options *options, enum option option);

/* Appends " key=value" for `option`, in a syntax that both the file parser and the argument parser accept. */
void text_add_option(struct text *text, const struct options *options, enum option option);

/* Appends the fields of the log's `options` line, each preceded by a space. */
void text_add_options(struct text *text, const struct options *options);
