/* Identifies an input by its first bytes, decompresses gzip, and passes console text to a capture. */
#pragma once

#include <zlib.h>

#include "capture.h"

#define DECODER_HEADER_SIZE 512

struct decoder {
	struct capture *capture;
	const char *error; /* static; once set, further input is ignored */
	bool is_disk_image;

	guint8 magic[2];
	size_t magic_length;
	bool is_gzip, is_member_complete;
	z_stream inflater;
	guint8 header[DECODER_HEADER_SIZE]; /* the first bytes after decompression */
	size_t header_length;
};

void decoder_feed(struct decoder *decoder, const guint8 *bytes, size_t count);

/* Frees the inflater, and sets `error` if the gzip stream is truncated. */
void decoder_finish(struct decoder *decoder);
