#include "console/display.h"

#include "cpu/paging.h"

/* Cells are scaled by the largest integer factor that leaves a grid of at least this size. */
#define MIN_SCALED_COLUMNS 100
#define MIN_SCALED_ROWS	   32

struct font {
	const u8 *glyphs;
	unsigned width, height;
};

struct text_style {
	const struct font *font;
	unsigned scale;
	u32 foreground, background; /* in the frame buffer's pixel format */
};

extern const u8 small_glyphs[], large_glyphs[];

static const struct font small_font = { small_glyphs, 8, 16 };
static const struct font large_font = { large_glyphs, 32, 64 };

static struct framebuffer frame;
static unsigned cell_scale;

static u32 encode_channel(u32 mask, u8 level)
{
	return mask ? FIELD_PREP(mask, FIELD_GET(mask, mask) * level / UINT8_MAX) : 0;
}

static u32 encode_pixel(u32 colour)
{
	return encode_channel(frame.red_mask, colour >> 16) | encode_channel(frame.green_mask, colour >> 8) |
	       encode_channel(frame.blue_mask, colour);
}

static u32 *get_pixel_address(unsigned x, unsigned y)
{
	return (u32 *)frame.address + (size_t)y * frame.pitch + x;
}

static void fill_pixels(unsigned x, unsigned y, unsigned width, unsigned height, u32 pixel)
{
	for (unsigned row = y; row < y + height; row++) {
		u32 *next = get_pixel_address(x, row);
		size_t count = width;

		__asm__ volatile("rep stosl" : "+D"(next), "+c"(count) : "a"(pixel) : "memory");
	}
}

static unsigned get_pixel_width(unsigned columns)
{
	return columns * small_font.width * cell_scale;
}

static unsigned get_pixel_height(unsigned rows)
{
	return rows * small_font.height * cell_scale;
}

static void draw_glyph(const struct text_style *style, unsigned x, unsigned y, char c)
{
	const struct font *font = style->font;
	const u8 *glyph = font->glyphs + ((is_printable(c) ? c : '?') - ' ') * font->height * font->width / 8;

	for (unsigned row = 0; row < font->height * style->scale; row++) {
		const u8 *bits = glyph + row / style->scale * font->width / 8;
		volatile u32 *next = get_pixel_address(x, y + row);

		for (unsigned column = 0; column < font->width; column++) {
			u32 pixel = bits[column / 8] & BIT(7 - column % 8) ? style->foreground
									   : style->background;

			for (unsigned i = 0; i < style->scale; i++)
				*next++ = pixel;
		}
	}
}

static void draw_text(const struct text_style *style, unsigned x, unsigned y, struct span text)
{
	for (size_t i = 0; i < text.length; i++)
		draw_glyph(style, x + i * style->font->width * style->scale, y, text.start[i]);
}

void display_fill(struct box box, u32 colour)
{
	fill_pixels(get_pixel_width(box.column), get_pixel_height(box.row), get_pixel_width(box.columns),
		    get_pixel_height(box.rows), encode_pixel(colour));
}

void display_draw_text(struct box box, struct span text, u32 colour, u32 background)
{
	struct text_style style = { &small_font, cell_scale, encode_pixel(colour), encode_pixel(background) };

	text.length = min_u64(text.length, box.columns);
	draw_text(&style, get_pixel_width(box.column), get_pixel_height(box.row), text);
	display_fill((struct box){ box.column + text.length, box.row, box.columns - text.length, 1 },
		     background);
}

void display_draw_banner(struct box box, const char *word, u32 colour, u32 background)
{
	struct span text = span_from_string(word);
	unsigned width = get_pixel_width(box.columns);
	unsigned height = get_pixel_height(box.rows);
	unsigned scale =
		min_u64(height / large_font.height, width / (large_font.width * max_u64(text.length, 1)));
	struct text_style style = { &large_font, scale, encode_pixel(colour), encode_pixel(background) };

	display_fill(box, background);
	draw_text(&style, get_pixel_width(box.column) + (width - text.length * large_font.width * scale) / 2,
		  get_pixel_height(box.row) + (height - large_font.height * scale) / 2, text);
}

struct box display_init(const struct framebuffer *framebuffer, u32 background)
{
	frame = *framebuffer;
	if (!frame.address)
		return (struct box){ 0 };
	if (!frame.in_heap)
		paging_map_device(frame.address, (size_t)frame.pitch * frame.height * sizeof(u32));

	cell_scale = min_u64(frame.width / small_font.width / MIN_SCALED_COLUMNS,
			     frame.height / small_font.height / MIN_SCALED_ROWS);
	cell_scale = max_u64(cell_scale, 1);
	fill_pixels(0, 0, frame.width, frame.height, encode_pixel(background));
	return (struct box){ 0, 0, frame.width / get_pixel_width(1), frame.height / get_pixel_height(1) };
}

void text_add_display(struct text *text)
{
	if (frame.address)
		text_add(text, "%ux%u", frame.width, frame.height);
	else
		text_add(text, "none");
}
