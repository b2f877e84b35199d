# CATALOG_OBJECTS give the host command the image's tables and its checks of selections and experiments. The
# test and workload registries are extracted from the linked image as data. The other sources are compiled for
# the host with a section for each function, so the linker discards the functions that need a PMU.

CATALOG_SOURCES := $(addprefix kernel/,modes/catalog.c modes/experiment/experiment.c harness/registry.c \
	measure/workload.c $(addprefix pmu/,cpu_info.c event.c event_spec.c event_spec_syntax.c) \
	pmu/errata/match.c pmu/errata/table.c)
CATALOG_OBJECTS := $(patsubst %.c,build/host/%.o,$(CATALOG_SOURCES) build/catalog/tables.c)

$(CATALOG_OBJECTS): private HOST_CFLAGS += -ffunction-sections -fdata-sections

$(eval $(call lint_c,tools/catalog/extract.c,$$(HOST_CFLAGS)))

build/catalog/extract: build/host/tools/catalog/extract.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(shell pkg-config --libs glib-2.0) -o $@

build/catalog/tables.c: build/catalog/extract build/pmutest.elf
	$^ >$@
