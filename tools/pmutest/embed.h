#pragma once

/* Defines `const char name[]` as the contents of `path`, which is relative to the root of the source tree. */
#define EMBED_TEXT(name, path)                                                                  \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
	extern const char(name)[]
