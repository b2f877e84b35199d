/* Defines the valid values, the default and the output format of each option. */
#include "lib/number.h"
#include "lib/option_values.h"
#include "lib/suggestion.h"

#define MAX_QUOTED_LENGTH 60
#define MAX_COUNT	  UINT64_C(1000000000000)
#define MAX_DURATION	  (UINT64_C(365) * 24 * 3600)
#define MIN_BAUD	  300
#define MAX_BAUD	  4000000
#define LAST_IO_UART	  0xfff8

enum option_type { CHOICE, FLAG, NUMBER, DURATION, NAME, LIST, PATTERNS, CPUS, CONSOLE };

struct option_definition {
	const char *name;
	size_t offset;
	size_t size;
	enum option_type type;
	bool is_logged; /* affects the measurements, and so appears in the log's `options` line */
	const char *choices[4];
	u64 min, max;
};

#define FIELD(field, field_type)                                   \
	.name = #field, .offset = offsetof(struct options, field), \
	.size = sizeof(((struct options *)0)->field), .type = (field_type)
#define YES_OR_NO     .choices = { "no", "yes" }
#define ONE_TO(limit) .min = 1, .max = (limit)

static const struct option_definition definitions[OPTION_COUNT] = {
	[OPTION_EFFORT] = { FIELD(effort, CHOICE), .is_logged = true, .choices = { "full", "quick" } },
	[OPTION_STIMULUS] = { FIELD(stimulus, NUMBER), .is_logged = true, .max = UINT64_MAX },
	[OPTION_TESTS] = { FIELD(tests, PATTERNS), .is_logged = true },
	[OPTION_CPUS] = { FIELD(cpus, CPUS), .is_logged = true },
	[OPTION_REQUIRE] = { FIELD(require, PATTERNS), .is_logged = true },
	[OPTION_REPEAT] = { FIELD(repeat, NUMBER), .is_logged = true, ONE_TO(MAX_COUNT) },
	[OPTION_DURATION] = { FIELD(duration, DURATION), .is_logged = true },
	[OPTION_ITERATIONS] = { FIELD(iterations, NUMBER), .is_logged = true, ONE_TO(MAX_COUNT) },
	[OPTION_EVENT] = { FIELD(event, LIST), .is_logged = true },
	[OPTION_WORKLOAD] = { FIELD(workload, NAME), .is_logged = true },
	[OPTION_PERIOD] = { FIELD(period, NUMBER), .is_logged = true, ONE_TO(MAX_COUNT) },
	[OPTION_FREQ] = { FIELD(freq, NUMBER), .is_logged = true, ONE_TO(MAX_COUNT) },
	[OPTION_EXPECT] = { FIELD(expect, LIST), .is_logged = true },
	[OPTION_INTRUSIVE] = { FIELD(intrusive, FLAG), .is_logged = true, YES_OR_NO },
	[OPTION_FIRMWARE] = { FIELD(firmware, CHOICE), .is_logged = true, .choices = { "stay", "exit" } },
	[OPTION_CONSOLE] = { FIELD(console, CONSOLE), .choices = { "auto", "none", "com1", "com2" } },
	[OPTION_FINISH] = { FIELD(finish, CHOICE), .choices = { "halt", "poweroff", "reboot" } },
	[OPTION_LABEL] = { FIELD(label, NAME) },
	[OPTION_VERBOSE] = { FIELD(verbose, FLAG), YES_OR_NO },
	[OPTION_SAVE] = { FIELD(save, FLAG), YES_OR_NO },
};

/* Holds the state of one assignment while its value is parsed. */
struct assignment {
	const struct option_definition *definition;
	void *field;
	struct span value;
	bool is_repeated; /* already set from the same source */
	struct text *error;
};

void options_init(struct options *options)
{
	*options = (struct options){ .stimulus = 1, .save = true };
}

const char *option_get_name(enum option option)
{
	return definitions[option].name;
}

void text_add_user_input(struct text *text, struct span input)
{
	text_add(text, "'");
	text_append(text, input.start, min_u64(input.length, MAX_QUOTED_LENGTH));
	text_add(text, input.length > MAX_QUOTED_LENGTH ? "...'" : "'");
}

void text_add_origin(struct text *text, struct option_origin origin)
{
	if (origin.source == FROM_FILE)
		text_add(text, OPTIONS_FILE " line %u: ", origin.line);
}

void text_add_option_origin(struct text *text, const struct options *options, enum option option)
{
	text_add_origin(text, options->origin[option]);
}

static PRINTF(2, 3) bool reject_value(const struct assignment *assignment, const char *format, ...)
{
	va_list arguments;

	text_add(assignment->error, "%s cannot be ", assignment->definition->name);
	text_add_user_input(assignment->error, assignment->value);
	text_add(assignment->error, ": ");
	va_start(arguments, format);
	text_vadd(assignment->error, format, arguments);
	va_end(arguments);
	return false;
}

static struct suggestion suggest_choice(const struct option_definition *definition, struct span input,
					struct text *choice_list)
{
	struct suggestion suggestion = { .input = input };

	for (size_t i = 0; i < ARRAY_SIZE(definition->choices) && definition->choices[i]; i++) {
		suggestion_add_candidate(&suggestion, definition->choices[i]);
		text_add(choice_list, "%s%s", i ? "|" : "", definition->choices[i]);
	}
	return suggestion;
}

static bool set_choice(const struct assignment *assignment)
{
	const struct option_definition *definition = assignment->definition;

	for (unsigned i = 0; i < ARRAY_SIZE(definition->choices) && definition->choices[i]; i++) {
		if (!span_equals(assignment->value, definition->choices[i]))
			continue;
		if (definition->type == FLAG)
			*(bool *)assignment->field = i;
		else
			*(unsigned *)assignment->field = i;
		return true;
	}

	TEXT(choice_list, 64);
	struct suggestion suggestion = suggest_choice(definition, assignment->value, &choice_list);

	if (definition->type == FLAG)
		return reject_value(assignment, "expected yes or no");
	return reject_value(assignment, "expected %s; did you mean %s?", choice_list.data, suggestion.best);
}

static bool set_number(const struct assignment *assignment)
{
	const struct option_definition *definition = assignment->definition;
	u64 number;

	if (!parse_number(assignment->value, &number) || number < definition->min || number > definition->max)
		return reject_value(assignment, "expected an integer from %lu to %lu", definition->min,
				    definition->max);
	*(u64 *)assignment->field = number;
	return true;
}

static bool set_duration(const struct assignment *assignment)
{
	u64 seconds;

	if (!parse_duration(assignment->value, &seconds) || !seconds || seconds > MAX_DURATION)
		return reject_value(assignment,
				    "expected a duration from 1s to 365d, such as 90s, 15m, 8h or 1h30m");
	*(u64 *)assignment->field = seconds;
	return true;
}

static bool reject_long_value(const struct assignment *assignment)
{
	return reject_value(assignment, "expected at most %zu bytes", assignment->definition->size - 1);
}

static bool set_name(const struct assignment *assignment)
{
	if (assignment->value.length >= assignment->definition->size)
		return reject_long_value(assignment);
	return span_copy(assignment->field, assignment->definition->size, assignment->value);
}

static bool is_pattern(struct span item)
{
	span_strip_prefix(&item, "-");
	for (size_t i = 0; i < item.length; i++) {
		if (!is_printable(item.start[i]) || strchr(" =;", item.start[i]))
			return false;
	}
	return item.length > 0;
}

/* Whitespace around commas and empty items are dropped, so that equivalent lists are equal strings. */
static bool set_list(const struct assignment *assignment)
{
	bool patterns = assignment->definition->type == PATTERNS;
	struct span rest = assignment->value;
	struct span item;
	TEXT(list, OPTION_EVENT_SIZE);

	if (assignment->is_repeated)
		text_add(&list, "%s", (const char *)assignment->field);
	while (span_pop_item(&rest, ',', &item)) {
		if (!item.length)
			continue;
		if (patterns && !is_pattern(item))
			return reject_value(
				assignment,
				"expected patterns separated by commas, such as count.*,-count.far");
		if (list.length)
			text_add(&list, ",");
		text_append(&list, item.start, item.length);
	}
	if (list.truncated || list.length >= assignment->definition->size)
		return reject_long_value(assignment);
	for (size_t i = 0; patterns && i < list.length; i++)
		list.data[i] = to_lower(list.data[i]);
	return span_copy(assignment->field, assignment->definition->size, span_from_string(list.data));
}

static bool set_cpus(const struct assignment *assignment)
{
	struct cpuset cpus = { 0 };

	if (!span_equals(assignment->value, "all") &&
	    (!cpuset_parse(&cpus, assignment->value) || cpuset_is_empty(&cpus)))
		return reject_value(assignment, "expected all, or a list such as 0,4-7 of CPUs up to %u",
				    MAX_CPUS - 1);
	*(struct cpuset *)assignment->field = cpus;
	return true;
}

/* Parses a nonzero address. It is always hexadecimal, and the 0x prefix is optional. */
static bool parse_address(struct span input, u64 *address)
{
	TEXT(hex, 32);

	span_strip_prefix(&input, "0x");
	text_add(&hex, "0x");
	text_append(&hex, input.start, input.length);
	return !hex.truncated && parse_number(span_from_string(hex.data), address) && *address;
}

static bool parse_port(struct span port, struct console_option *console)
{
	if (span_equals(port, "auto") || span_equals(port, "none")) {
		console->type = span_equals(port, "auto") ? CONSOLE_AUTO : CONSOLE_NONE;
		return true;
	}
	console->register_width = span_strip_prefix(&port, "mmio8:")	? sizeof(u8)
				  : span_strip_prefix(&port, "mmio16:") ? sizeof(u16)
				  : span_strip_prefix(&port, "mmio32:") ? sizeof(u32)
									: 0;
	if (console->register_width) {
		console->type = CONSOLE_MMIO;
		return parse_address(port, &console->address) &&
		       console->address % console->register_width == 0 && console->address < BIT(46);
	}
	console->type = CONSOLE_IO;
	if (span_strip_prefix(&port, "io:"))
		return parse_address(port, &console->address) && console->address <= LAST_IO_UART;
	console->address = span_equals(port, "com1") ? COM1 : COM2;
	return span_equals(port, "com1") || span_equals(port, "com2");
}

static bool set_console(const struct assignment *assignment)
{
	struct console_option console = { 0 };
	struct span rest = assignment->value;
	struct span port;
	u64 baud = 0;

	span_pop_item(&rest, ',', &port);
	if (!parse_port(port, &console)) {
		TEXT(choice_list, 64);
		struct suggestion suggestion = suggest_choice(assignment->definition, port, &choice_list);

		reject_value(assignment, "expected %s|io:PORT|mmio8:ADDRESS|mmio16:ADDRESS|mmio32:ADDRESS",
			     choice_list.data);
		if (!span_contains(port, ':'))
			text_add(assignment->error, "; did you mean %s?", suggestion.best);
		return false;
	}
	if (rest.start && (!parse_number(span_trim(rest), &baud) || baud < MIN_BAUD || baud > MAX_BAUD))
		return reject_value(assignment, "expected a baud rate from %u to %u after the comma",
				    MIN_BAUD, MAX_BAUD);
	console.baud = baud;
	*(struct console_option *)assignment->field = console;
	return true;
}

static bool (*const setters[])(const struct assignment *) = {
	[CHOICE] = set_choice,	   [FLAG] = set_choice, [NUMBER] = set_number,
	[DURATION] = set_duration, [NAME] = set_name,	[LIST] = set_list,
	[PATTERNS] = set_list,	   [CPUS] = set_cpus,	[CONSOLE] = set_console,
};

static bool reject_unknown_key(struct span key, struct text *error)
{
	struct suggestion suggestion = { .input = key };

	for (enum option option = 0; option < OPTION_COUNT; option++)
		suggestion_add_candidate(&suggestion, option_get_name(option));
	text_add(error, "unknown option ");
	text_add_user_input(error, key);
	text_add(error, "; did you mean %s?", suggestion.best);
	return false;
}

enum option find_option(struct span key)
{
	enum option option = 0;

	while (option < OPTION_COUNT && !span_equals(key, option_get_name(option)))
		option++;
	return option;
}

bool option_set(struct options *options, struct span key, struct span value, struct option_origin origin,
		struct text *error)
{
	enum option option = find_option(key);

	if (option == OPTION_COUNT)
		return reject_unknown_key(key, error);
	if (!value.start) {
		text_add(error, "%s needs a value, as in %s=VALUE", option_get_name(option),
			 option_get_name(option));
		return false;
	}

	const struct assignment assignment = {
		.definition = &definitions[option],
		.field = (char *)options + definitions[option].offset,
		.value = value,
		.is_repeated = options->origin[option].source == origin.source,
		.error = error,
	};

	if (!setters[assignment.definition->type](&assignment))
		return false;
	options->origin[option] = origin;
	return true;
}

bool options_check(const struct options *options, struct text *error)
{
	if (!options->period || !options->freq)
		return true;
	if (!error->length) {
		text_add_option_origin(error, options, OPTION_FREQ);
		text_add(error, "period and freq both set the sampling rate; give one of them");
	}
	return false;
}

static void text_add_console(struct text *text, const struct console_option *console)
{
	if (console->type == CONSOLE_AUTO || console->type == CONSOLE_NONE)
		text_add(text, console->type == CONSOLE_AUTO ? "auto" : "none");
	else if (console->type == CONSOLE_IO)
		text_add(text, "io:0x%lx", console->address);
	else
		text_add(text, "mmio%u:0x%lx", console->register_width * 8, console->address);
	if (console->baud)
		text_add(text, ",%u", console->baud);
}

static bool is_string(const struct option_definition *definition)
{
	return definition->type == NAME || definition->type == LIST || definition->type == PATTERNS;
}

void text_add_option(struct text *text, const struct options *options, enum option option)
{
	const struct option_definition *definition = &definitions[option];
	const void *field = (const char *)options + definition->offset;

	if (is_string(definition)) {
		text_add_field(text, definition->name, field);
		return;
	}
	text_add(text, " %s=", definition->name);
	if (definition->type == CHOICE)
		text_add(text, "%s", definition->choices[*(const unsigned *)field]);
	else if (definition->type == FLAG)
		text_add(text, "%s", definition->choices[*(const bool *)field]);
	else if (definition->type == CONSOLE)
		text_add_console(text, field);
	else if (definition->type != CPUS)
		text_add(text, definition->type == DURATION ? "%lus" : "%lu", *(const u64 *)field);
	else if (cpuset_is_empty(field))
		text_add(text, "all");
	else
		text_add_cpuset(text, field);
}

/* Every logged option except effort and stimulus defaults to zero, an empty string or an empty set. */
static bool is_default(const struct options *options, const struct option_definition *definition)
{
	const char *field = (const char *)options + definition->offset;
	size_t size = is_string(definition) ? 1 : definition->size;

	while (size && !field[size - 1])
		size--;
	return !size;
}

void text_add_options(struct text *text, const struct options *options)
{
	for (enum option option = 0; option < OPTION_COUNT; option++) {
		if (option <= OPTION_STIMULUS ||
		    (definitions[option].is_logged && !is_default(options, &definitions[option])))
			text_add_option(text, options, option);
	}
}
