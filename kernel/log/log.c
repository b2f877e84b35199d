#include "log/log.h"

#include "console/console.h"
#include "lib/crc32.h"
#include "lib/truncation.h"

#define CPU_LIST_LIMIT 2400

static char buffer[LOG_MAX_LINE_LENGTH + 1];
static struct text line;
static u32 crc;
static bool has_unsaved_lines;
static const char *(*save_log_file)(void);

void log_open(const struct boot_info *boot)
{
	save_log_file = boot->save_log;

	/* The newline terminates any partial line that the firmware printed. */
	console_write("\n", 1);
	log_line(LOG_FIRST_LINE);
}

struct text *log_begin(const char *format, ...)
{
	va_list arguments;

	line = text_init(buffer, sizeof(buffer));
	va_start(arguments, format);
	text_vadd(&line, format, arguments);
	va_end(arguments);
	return &line;
}

void log_end(void)
{
	text_mark_truncated_fields(&line);
	while (line.length && buffer[line.length - 1] == ' ')
		line.length--;
	crc = crc32_update(crc, buffer, line.length);
	buffer[line.length] = '\n';
	console_write(buffer, line.length + 1);
	has_unsaved_lines = true;
}

void text_add_cpus(struct text *text, const struct cpuset *cpus)
{
	TEXT(list, CPU_LIST_LIMIT);

	text_add_cpuset(&list, cpus);
	while (list.truncated && list.data[list.length] != ',')
		list.length--;
	text_add(text, " cpus=%.*s", (int)list.length, list.data);
	if (list.truncated)
		text_add(text, " cpu_count=%u", cpuset_count_cpus(cpus));
}

void log_warning(const char *test, const struct cpuset *cpus, const char *text)
{
	log_begin(LOG_PREFIX(LOG_KIND_WARNING));
	if (test)
		text_add_field(&line, "test", test);
	if (cpus)
		text_add_cpus(&line, cpus);
	text_add(&line, " text=");
	text_add_quoted(&line, text);
	log_end();
}

void log_save(void)
{
	const char *warning = has_unsaved_lines ? save_log_file() : NULL;

	has_unsaved_lines = false;
	if (warning)
		log_warning(NULL, NULL, warning);
}

u32 log_get_crc(void)
{
	return crc;
}
