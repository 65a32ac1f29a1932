# The collector: `make collector`, `make collector-test`, `make collector-lint`, `make deb`.
# The package that makes one host a whole Backtrail: `make server-deb`.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
CLANG ?= clang-19
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19
LLVM_STRIP ?= llvm-strip-19
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

# To build for another machine, name it and a root file system with its libraries: MACHINE=aarch64 SYSROOT=DIR BUILD=DIR
BUILD := build
MACHINE := $(shell uname -m)
SYSROOT :=
ifdef SYSROOT
CLANG += --target=$(MACHINE)-linux-gnu --sysroot=$(SYSROOT) -fuse-ld=lld -Qunused-arguments
endif
BPF_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,x86)
DEB_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,amd64)

LIBRARIES := libbpf rdkafka libzstd libisal libsodium libmicrohttpd libpcre2-8 yaml-0.1
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers -Werror
# The kernel keeps a table of lines for each program, which columns would make much longer.
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu17 -O2 -g -gno-column-info $(WARNINGS) -D__TARGET_ARCH_$(BPF_ARCH) -I$(SYSROOT)/usr/include/$(MACHINE)-linux-gnu \
	-Icollector/bpf -Icollector/include -fdebug-prefix-map=$(CURDIR)=.
C_FLAGS := -std=gnu17 -g $(WARNINGS) -D_GNU_SOURCE -DBACKTRAIL_VERSION='"$(VERSION)"' \
	-Icollector/src -Icollector/include -isystem $(BUILD)/collector
OPTIMIZATION := -O3 -flto
HARDENING := -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fPIE
LIBS = $(shell pkg-config --libs $(LIBRARIES)) -lresolv -pthread

SOURCES := $(wildcard collector/src/*.c collector/src/*/*.c)
HEADERS := $(wildcard collector/src/*/*.h collector/include/*.h)
BPF_SOURCES := $(wildcard collector/bpf/*.c collector/bpf/*/*.[ch] collector/include/*.h)
SKELETON := $(BUILD)/collector/collector.skel.h
SECRET_FORMS := $(BUILD)/collector/secret_forms.inc

.PHONY: collector collector-test collector-lint deb server-deb
.DELETE_ON_ERROR:
MAKEFLAGS += -j$(shell nproc)

collector: $(BUILD)/backtrail-collector

$(BUILD)/collector/collector.bpf.o: $(BPF_SOURCES)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c collector/bpf/collector.bpf.c -o $@
	$(LLVM_STRIP) -g $@

$(SKELETON): $(BUILD)/collector/collector.bpf.o
	{ echo '// NOLINTBEGIN'; $(BPFTOOL) gen skeleton $< name collector && echo '// NOLINTEND'; } >$@

$(SECRET_FORMS): collector/src/masking/generate-forms graph/backtrail_graph/masking/forms.toml
	@mkdir -p $(@D)
	$^ >$@

$(BUILD)/collector/masking/secret_forms.o build/sanitized/collector/src/masking/secret_forms.o: $(SECRET_FORMS)
$(addprefix $(BUILD)/collector/,core/probes.o loops/manager.o policy/loader.o): $(SKELETON)
$(BUILD)/collector/%.o: collector/src/%.c $(HEADERS) Makefile
	@mkdir -p $(@D)
	$(CLANG) $(C_FLAGS) $(OPTIMIZATION) $(HARDENING) -c $< -o $@

# Linked aside and moved, so that a collector which is running keeps its file.
$(BUILD)/backtrail-collector: $(SOURCES:collector/src/%.c=$(BUILD)/collector/%.o)
	$(CLANG) $(OPTIMIZATION) -pie -Wl,-z,relro,-z,now $^ $(LIBS) -o $@.new
	@mv $@.new $@

deb: collector
	LLVM_STRIP=$(LLVM_STRIP) collector/packaging/build-deb $(VERSION) $(DEB_ARCH) $(BUILD)/backtrail-collector $(SYSROOT)

server-deb:
	collector/packaging/server/build-deb $(VERSION) $(MACHINE) $(DEB_ARCH)

# Tests and fuzz targets link everything but the programs' loader, built again with the sanitizers.
TEST_FLAGS := $(C_FLAGS) -Itests/collector/unit -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
TESTED := $(filter-out %/main.c %/daemon.c %/probes.c %/loader.c %/manager.c %/server.c,$(SOURCES)) \
	tests/collector/unit/harness.c
TESTED_OBJECTS := $(TESTED:%.c=build/sanitized/%.o)
UNIT_TESTS := $(patsubst tests/collector/%.c,build/%,$(wildcard tests/collector/unit/test_*.c))
FUZZERS := $(patsubst tests/collector/%.c,build/%,$(wildcard tests/collector/fuzz/*.c))
.SECONDARY: $(TESTED_OBJECTS) $(UNIT_TESTS) $(FUZZERS)

build/sanitized/%.o: %.c $(HEADERS) $(wildcard tests/collector/unit/*.h) Makefile
	@mkdir -p $(@D)
	$(CLANG) $(TEST_FLAGS) -fsanitize=fuzzer-no-link -c $< -o $@

build/unit/%: tests/collector/unit/%.c $(TESTED_OBJECTS)
	@mkdir -p $(@D)
	$(CLANG) $(TEST_FLAGS) $^ $(LIBS) -lcmocka -o $@

build/fuzz/%: tests/collector/fuzz/%.c $(TESTED_OBJECTS)
	@mkdir -p $(@D)
	$(CLANG) $(TEST_FLAGS) -fsanitize=fuzzer $^ $(LIBS) -o $@

build/fuzz/seeds: build/unit/vectors collector/packaging/collector.yaml $(wildcard tests/collector/fuzz/*.seed)
	@mkdir -p $@
	$< $@ >$@/recording
	cp $(filter-out $<,$^) $@

run/unit/%: build/unit/%
	$<

run/fuzz/%: build/fuzz/% build/fuzz/seeds
	@rm -rf $<.corpus && cp -r build/fuzz/seeds $<.corpus
	$< -seed=1 -runs=5000 -max_len=1024 -artifact_prefix=$<. $<.corpus 2>$<.log || { tail -n 60 $<.log; false; }

collector-test: $(patsubst build/%,run/%,$(UNIT_TESTS) $(FUZZERS))

OTHER_C := $(wildcard tests/collector/*/*.c bench/*/*.c)

tidy/%.bpf.c: %.bpf.c
	$(CLANG_TIDY) --quiet $< -- $(BPF_FLAGS)

# At its default depth, the analyzer takes minutes over the parsers' loops.
tidy/%.c: %.c $(SKELETON) $(SECRET_FORMS)
	$(CLANG_TIDY) --quiet $< -- $(C_FLAGS) -Itests/collector/unit -Xclang -analyzer-config -Xclang max-nodes=25000

collector-lint: $(addprefix tidy/,collector/bpf/collector.bpf.c $(SOURCES) $(OTHER_C))
	$(CLANG_FORMAT) --dry-run --Werror $(BPF_SOURCES) $(SOURCES) $(HEADERS) tests/collector/*/*.h $(OTHER_C)
