/* Selects a Graphics Output Protocol (GOP) display. The video mode that the firmware set is not changed. */
#include "uefi.h"

#define MAX_RESOLUTION 16384

static const EFI_GUID graphics_output_guid = EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID;

static const EFI_PIXEL_BITMASK rgb_masks = { BITS(7, 0), BITS(15, 8), BITS(23, 16), BITS(31, 24) };
static const EFI_PIXEL_BITMASK bgr_masks = { BITS(23, 16), BITS(15, 8), BITS(7, 0), BITS(31, 24) };

/* This is the selected display if it has no usable frame buffer and requires Blt(), and otherwise NULL. */
static EFI_GRAPHICS_OUTPUT_PROTOCOL *blt_display;

/* Returns the channel masks of `mode`, or NULL unless it has a linear frame buffer with 32 bits per pixel. */
static const EFI_PIXEL_BITMASK *get_framebuffer_masks(const EFI_GRAPHICS_OUTPUT_PROTOCOL_MODE *mode)
{
	const EFI_GRAPHICS_OUTPUT_MODE_INFORMATION *info = mode->Info;
	const EFI_PIXEL_BITMASK *custom_masks = &info->PixelInformation;

	if (!mode->FrameBufferBase || info->PixelsPerScanLine < info->HorizontalResolution ||
	    info->PixelsPerScanLine > MAX_RESOLUTION)
		return NULL;
	if (info->PixelFormat == PixelRedGreenBlueReserved8BitPerColor)
		return &rgb_masks;
	if (info->PixelFormat == PixelBlueGreenRedReserved8BitPerColor)
		return &bgr_masks;
	if (info->PixelFormat == PixelBitMask && (custom_masks->RedMask | custom_masks->GreenMask |
						  custom_masks->BlueMask | custom_masks->ReservedMask) &
							 BITS(31, 24))
		return custom_masks;
	return NULL;
}

static void probe_display(EFI_HANDLE handle, struct framebuffer *framebuffer)
{
	EFI_GRAPHICS_OUTPUT_PROTOCOL *display = find_protocol(handle, graphics_output_guid);

	if (framebuffer->address || !display || !display->Mode || !display->Mode->Info)
		return;

	const EFI_GRAPHICS_OUTPUT_MODE_INFORMATION *info = display->Mode->Info;
	const EFI_PIXEL_BITMASK *framebuffer_masks = get_framebuffer_masks(display->Mode);
	const EFI_PIXEL_BITMASK *masks = framebuffer_masks ? framebuffer_masks : &bgr_masks;

	if (info->HorizontalResolution < DISPLAY_MIN_WIDTH || info->VerticalResolution < DISPLAY_MIN_HEIGHT ||
	    info->HorizontalResolution > MAX_RESOLUTION || info->VerticalResolution > MAX_RESOLUTION ||
	    (blt_display && !framebuffer_masks))
		return;
	blt_display = framebuffer_masks ? NULL : display;
	*framebuffer = (struct framebuffer){
		.address = framebuffer_masks ? display->Mode->FrameBufferBase : 0,
		.in_heap = !framebuffer_masks,
		.width = info->HorizontalResolution,
		.height = info->VerticalResolution,
		.pitch = framebuffer_masks ? info->PixelsPerScanLine : info->HorizontalResolution,
		.red_mask = masks->RedMask,
		.green_mask = masks->GreenMask,
		.blue_mask = masks->BlueMask,
	};
}

void find_display(struct framebuffer *framebuffer)
{
	UINTN count;
	EFI_HANDLE *handles = find_handles(graphics_output_guid, &count);

	probe_display(system_table->ConsoleOutHandle, framebuffer);
	for (UINTN i = 0; i < count; i++)
		probe_display(handles[i], framebuffer);
}

void show_framebuffer(const struct framebuffer *framebuffer)
{
	blt_display->Blt(blt_display, (EFI_GRAPHICS_OUTPUT_BLT_PIXEL *)framebuffer->address,
			 EfiBltBufferToVideo, 0, 0, 0, 0, framebuffer->width, framebuffer->height, 0);
}
