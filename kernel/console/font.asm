; Embeds the printable ASCII glyphs of the Spleen font in two sizes. mk/kernel.mk decompresses the font files.

global small_glyphs, large_glyphs

PSF1_HEADER_SIZE equ 4
PSF2_HEADER_SIZE equ 32
FIRST_GLYPH	equ ' '
GLYPH_COUNT		equ '~' - ' ' + 1

%macro include_glyphs 3 ; file, header size, bytes in a glyph
	incbin	%1, %2 + FIRST_GLYPH * %3, GLYPH_COUNT * %3
%endmacro

section .rodata
small_glyphs:
	include_glyphs	"build/kernel/spleen-8x16.psfu", PSF1_HEADER_SIZE, 16
large_glyphs:
	include_glyphs	"build/kernel/spleen-32x64.psfu", PSF2_HEADER_SIZE, 64 * 4
