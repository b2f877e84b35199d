/* From top to bottom, the screen shows the title, machine, progress bar, suites, verdict and failures. */
#include "console/screen.h"

#include "console/console.h"
#include "lib/log_format.h"
#include "lib/number.h"

#define BACKGROUND 0x10141c
#define PANEL	   0x283244
#define WHITE	   0xffffff
#define LIGHT_GREY 0xd0d6e0
#define GREY	   0x808a9c
#define BLUE	   0x58a6ff
#define GREEN	   0x3fb950
#define AMBER	   0xe3b341
#define RED	   0xff6b61
#define DARK_GREEN 0x1a7f37
#define DARK_AMBER 0x9a6700
#define DARK_RED   0xc01c28

#define MARGIN	     1
#define MACHINE_ROW  2
#define MACHINE_ROWS 4
#define BAR_ROW	     7
#define RUNNING_ROW  8
#define SUITE_ROW    10
#define SUITE_ROWS   5
#define VERDICT_ROW  16
#define DETAIL_ROWS  2

#define SUITE_NAME_WIDTH 10
#define SUITE_WIDTH	 26
#define MAX_SUITES	 (3 * SUITE_ROWS)
#define SUITE_NAME_SIZE	 32
#define LINE_SIZE	 256
#define FAILURE_LENGTH	 120 /* fits the test name, CPUs, and expected and observed values */

static const struct {
	const char *word;
	u32 colour;
} states[] = {
	[SCREEN_WAITING] = { "", GREY },   [SCREEN_RUNNING] = { "running", BLUE },
	[SCREEN_PASS] = { "pass", GREEN }, [SCREEN_KNOWN] = { "known", AMBER },
	[SCREEN_SKIP] = { "skip", GREY },  [SCREEN_FAIL] = { "FAIL", RED },
};

static struct box grid;
static unsigned machine_line_count;
static struct {
	char name[SUITE_NAME_SIZE];
	char displayed_line[LINE_SIZE];
} suites[MAX_SUITES];
static unsigned suite_count;
static unsigned bar_length;
static unsigned next_failure_row;
static unsigned hidden_failure_count;

static struct box make_row_box(unsigned row, unsigned count)
{
	return (struct box){ MARGIN, row, grid.columns - 2 * MARGIN, count };
}

static void show_line(unsigned row, const char *line, u32 colour)
{
	display_draw_text(make_row_box(row, 1), span_from_string(line), colour, BACKGROUND);
}

static size_t find_line_break(struct span text, size_t width)
{
	if (text.length <= width)
		return text.length;
	for (size_t length = width; length; length--) {
		if (text.start[length] == ' ')
			return length;
	}
	return width;
}

/* Draws `words` in `box`, wrapped at spaces. Returns the number of rows used. */
static unsigned show_wrapped_text(struct box box, const char *words, u32 colour)
{
	struct span rest = span_from_string(words);
	unsigned row_count = 0;

	for (; rest.length && row_count < box.rows; row_count++, box.row++) {
		size_t length = find_line_break(rest, box.columns);

		display_draw_text(box, (struct span){ rest.start, length }, colour, BACKGROUND);
		rest = span_trim(span_skip(rest, length));
	}
	return row_count;
}

/* Returns the verdict's rectangle. Its height is a multiple of 4 rows, the height of a large glyph. */
static struct box get_verdict_box(void)
{
	return make_row_box(VERDICT_ROW, (grid.rows - VERDICT_ROW) / 8 * 4);
}

void screen_init(const struct framebuffer *framebuffer)
{
	TEXT(title, LINE_SIZE);

	grid = display_init(framebuffer, BACKGROUND);
	if (!grid.rows)
		return;
	text_add(&title, " pmutest " VERSION "   ");
	console_describe(&title);
	display_draw_text((struct box){ 0, 0, grid.columns, 1 }, span_from_string(title.data), WHITE, PANEL);
	display_fill(make_row_box(BAR_ROW, 1), PANEL);
	next_failure_row = VERDICT_ROW + get_verdict_box().rows + DETAIL_ROWS + 1;
}

void screen_add_machine_line(const char *line)
{
	if (grid.rows && machine_line_count < MACHINE_ROWS)
		show_line(MACHINE_ROW + machine_line_count++, line, LIGHT_GREY);
}

void screen_set_suite(const char *name, enum screen_state state, const char *note)
{
	unsigned index = 0;
	TEXT(line, LINE_SIZE);

	while (index < suite_count && strncmp(suites[index].name, name, SUITE_NAME_SIZE - 1) != 0)
		index++;
	if (!grid.rows || index == MAX_SUITES)
		return;
	if (index == suite_count)
		span_copy(suites[suite_count++].name, SUITE_NAME_SIZE, span_from_string(name));

	unsigned width = max_u64(SUITE_WIDTH, (grid.columns - 2 * MARGIN) / (MAX_SUITES / SUITE_ROWS));
	struct box cell = { MARGIN + index / SUITE_ROWS * width, SUITE_ROW + index % SUITE_ROWS, width, 1 };

	text_add(&line, "%-*s %-7s %s", SUITE_NAME_WIDTH, name, states[state].word, note ? note : "");
	if (string_equals(line.data, suites[index].displayed_line))
		return;
	span_copy(suites[index].displayed_line, LINE_SIZE, span_from_string(line.data));
	display_draw_text(cell, span_from_string(line.data), states[state].colour, BACKGROUND);
}

void screen_set_progress(u64 done, u64 total, const char *running)
{
	if (!grid.rows)
		return;

	struct box bar = make_row_box(BAR_ROW, 1);
	unsigned length = total ? mul_div_u64(min_u64(done, total), bar.columns, total) : 0;

	/* Redraw only the cells that changed, because a BMC's frame buffer is slow. */
	bar.column += min_u64(length, bar_length);
	bar.columns = max_u64(length, bar_length) - min_u64(length, bar_length);
	display_fill(bar, length > bar_length ? BLUE : PANEL);
	bar_length = length;
	show_line(RUNNING_ROW, running ? running : "", LIGHT_GREY);
}

void screen_add_failure(const char *line)
{
	unsigned last_row = grid.rows - 1;
	TEXT(overflow_line, LINE_SIZE);

	if (!grid.rows)
		return;
	if (next_failure_row < last_row) {
		unsigned rows =
			min_u64(div_round_up(FAILURE_LENGTH, grid.columns), last_row - next_failure_row);

		next_failure_row += show_wrapped_text(make_row_box(next_failure_row, rows), line, RED);
		return;
	}
	text_add(&overflow_line, "and %u more in the log", ++hidden_failure_count);
	show_line(last_row, overflow_line.data, RED);
}

void screen_show_verdict(const char *result, const char *detail)
{
	if (!grid.rows)
		return;

	struct box box = get_verdict_box();
	u32 colour = string_equals(result, verdict_names[VERDICT_PASS])	  ? DARK_GREEN
		     : string_equals(result, verdict_names[VERDICT_FAIL]) ? DARK_RED
									  : DARK_AMBER;

	display_draw_banner(box, result, WHITE, colour);
	show_wrapped_text(make_row_box(box.row + box.rows, DETAIL_ROWS + 1), detail, WHITE);
}
