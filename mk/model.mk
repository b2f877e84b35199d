# Builds the PMU model as a QEMU plugin, and its catalog as one object for programs that run without QEMU.

PACKAGES_RUN += libglib2.0-dev libzydis-dev qemu-system-x86

MODEL_SOURCES := $(call sources,tools/model,*.c)
MODEL_OBJECTS := $(MODEL_SOURCES:tools/model/%.c=build/model/%.o)
MODEL_CATALOG := build/model-catalog.o
MODEL_INCLUDES = -D_GNU_SOURCE -Ikernel -Itools $(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0))
MODEL_CFLAGS = $(WARNINGS) $(MODEL_INCLUDES) -O2 -g -fPIC -fvisibility=hidden
MODEL_LIBS = $(shell pkg-config --libs glib-2.0)
DECODER_LIBS := -lZydis

$(eval $(call lint_c,$(MODEL_SOURCES),$$(MODEL_CFLAGS)))

UNIT_LIBRARY_SOURCES += $(wildcard tools/model/dump/*.c)
UNIT_LIBRARY_SOURCES += $(addprefix tools/model/,core/block.c core/cache.c core/decode.c pmu/threshold.c seed.c)
UNIT_EXTRA_LIBS += $(DECODER_LIBS)

all: build/pmu-model.so

build/model/%.o: tools/model/%.c
	@mkdir -p $(@D)
	$(CC) $(MODEL_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

build/pmu-model.so: $(MODEL_OBJECTS)
	$(CC) -shared -Wl,--no-undefined $(LDFLAGS) $^ $(MODEL_LIBS) $(DECODER_LIBS) -o $@

# Only plugin.o calls the decoder, so a program that links the catalog does not need Zydis.
$(MODEL_CATALOG): $(filter-out %/plugin.o %/decode.o,$(MODEL_OBJECTS))
	$(LD) -r $^ -o $@
	objcopy --wildcard --keep-global-symbol='catalog_*' $@
