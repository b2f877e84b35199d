#include "decoder.h"

#include "disk_image.h"

#define GZIP_MAGIC	 "\x1f\x8b"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

#define SIGNATURE(magic, error)                 \
	{                                       \
		magic, sizeof(magic) - 1, error \
	}

/* These formats contain no console text. The strings in pmutest's own binaries resemble log lines. */
static const struct {
	const char *magic;
	size_t length;
	const char *error;
} signatures[] = {
	SIGNATURE("MZ\x90\0", "it is a PE executable, not a log"),
	SIGNATURE("\177ELF", "it is an ELF file, not a log"),
	SIGNATURE("\3757zXZ\0", "it is compressed with xz; pipe it through xzcat"),
	SIGNATURE("\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it through zstdcat"),
	SIGNATURE("BZh91AY", "it is compressed with bzip2; pipe it through bzcat"),
	SIGNATURE("PK\3\4", "it is a ZIP archive; pipe it through 'unzip -p'"),
};

static void identify_format(struct decoder *decoder)
{
	for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
		if (decoder->header_length >= signatures[i].length &&
		    memcmp(decoder->header, signatures[i].magic, signatures[i].length) == 0)
			decoder->error = signatures[i].error;
	if (decoder->header_length == DECODER_HEADER_SIZE && is_boot_sector(decoder->header)) {
		decoder->is_disk_image = true;
		decoder->error = "a disk image must be an uncompressed file or a block device";
	}
}

static void feed_capture(struct decoder *decoder, const guint8 *bytes, size_t count)
{
	size_t header_count = MIN(count, sizeof(decoder->header) - decoder->header_length);

	if (header_count) {
		memcpy(decoder->header + decoder->header_length, bytes, header_count);
		decoder->header_length += header_count;
		identify_format(decoder);
	}
	if (!decoder->error)
		capture_feed(decoder->capture, (const char *)bytes, count);
}

/* A gzip file may have several members, as `cat a.gz b.gz` produces. */
static void inflate_bytes(struct decoder *decoder, const guint8 *bytes, size_t count)
{
	static guint8 output[1 << 16];
	z_stream *inflater = &decoder->inflater;

	inflater->next_in = (Bytef *)bytes;
	inflater->avail_in = count;
	do {
		inflater->next_out = output;
		inflater->avail_out = sizeof(output);

		int status = inflate(inflater, Z_NO_FLUSH);

		if (status == Z_BUF_ERROR)
			return;
		feed_capture(decoder, output, sizeof(output) - inflater->avail_out);
		decoder->is_member_complete = status == Z_STREAM_END;
		if (status == Z_STREAM_END)
			inflateReset(inflater);
		else if (status != Z_OK)
			decoder->error = "the gzip data is corrupt";
	} while (!decoder->error && (inflater->avail_in || !inflater->avail_out));
}

void decoder_feed(struct decoder *decoder, const guint8 *bytes, size_t count)
{
	if (decoder->magic_length < sizeof(decoder->magic)) {
		for (; count && decoder->magic_length < sizeof(decoder->magic); count--)
			decoder->magic[decoder->magic_length++] = *bytes++;
		if (decoder->magic_length < sizeof(decoder->magic))
			return;
		decoder->is_gzip = memcmp(decoder->magic, GZIP_MAGIC, sizeof(decoder->magic)) == 0;
		if (decoder->is_gzip && inflateInit2(&decoder->inflater, GZIP_WINDOW_BITS) != Z_OK)
			decoder->error = "zlib's inflateInit2 failed";
		else
			(decoder->is_gzip ? inflate_bytes : feed_capture)(decoder, decoder->magic,
									  sizeof(decoder->magic));
	}
	if (!decoder->error)
		(decoder->is_gzip ? inflate_bytes : feed_capture)(decoder, bytes, count);
}

void decoder_finish(struct decoder *decoder)
{
	if (!decoder->is_gzip)
		return;
	inflateEnd(&decoder->inflater);
	if (!decoder->error && !decoder->is_member_complete)
		decoder->error = "the gzip data is truncated";
}
