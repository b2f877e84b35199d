/* Draws on the frame buffer in a grid of character cells. The frame buffer is never read. */
#pragma once

#include "lib/format.h"
#include "lib/string.h"

/* A pixel has 32 bits. An address of 0 means that there is no display. */
struct framebuffer {
	u64 address;
	bool in_heap; /* a shadow buffer that boot/ displays with the firmware's Blt() */
	unsigned width, height;
	unsigned pitch; /* pixels from one row to the next */
	u32 red_mask, green_mask, blue_mask;
};

#define DISPLAY_MIN_WIDTH  640
#define DISPLAY_MIN_HEIGHT 480

/* A rectangle's position and size are in character cells. */
struct box {
	unsigned column, row;
	unsigned columns, rows;
};

/*
 * Clears the display and returns its grid, which has at least 80 by 30 cells, or is empty without a display.
 * Colours are 0xRRGGBB.
 */
struct box display_init(const struct framebuffer *framebuffer, u32 background);

void display_fill(struct box box, u32 colour);

/* Draws `text` in the first row of `box`, truncated or padded to its width. */
void display_draw_text(struct box box, struct span text, u32 colour, u32 background);

/* Fills `box` with `background`, and draws `word` centred at the largest scale that fits. */
void display_draw_banner(struct box box, const char *word, u32 colour, u32 background);

/* Appends the resolution to `text` in the form "1280x800", or "none". */
void text_add_display(struct text *text);
