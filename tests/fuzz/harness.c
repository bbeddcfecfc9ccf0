/* libFuzzer's entry point, which all targets share. */
#include "harness.h"

#include <string.h>

#include <zlib.h>

/* Offsets within a zip file's directory entry, and within the header before each member. */
enum { ENTRY_CRC = 16, ENTRY_SIZE = 20, ENTRY_OFFSET = 42, ENTRY_END = 46 };
enum { LOCAL_CRC = 14, LOCAL_NAME_SIZE = 26, LOCAL_EXTRA_SIZE = 28, LOCAL_END = 30 };

static size_t little_endian(const uint8_t *bytes, size_t size)
{
    size_t value = 0;
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

static void mend_checksum(uint8_t *file, size_t size, uint8_t *entry)
{
    const size_t local = little_endian(entry + ENTRY_OFFSET, 4);
    if (local + LOCAL_END > size)
        return;
    const size_t length = little_endian(entry + ENTRY_SIZE, 4);
    const size_t start = local + LOCAL_END + little_endian(file + local + LOCAL_NAME_SIZE, 2) +
                         little_endian(file + local + LOCAL_EXTRA_SIZE, 2);
    if (start + length > size)
        return;
    const uLong crc = crc32_z(0, file + start, length);
    for (size_t i = 0; i < 4; i++)
        entry[ENTRY_CRC + i] = file[local + LOCAL_CRC + i] = (uint8_t)(crc >> 8 * i);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fmtr_error error = {0};
    FM_SCRATCH(scope, (&(fm_scope){.error = &error, .threads = 1}));
    uint8_t *file = FM_COPY(scope, uint8_t, data, size);
    REQUIRE(file);
    for (size_t at = 0; at + ENTRY_END <= size && memcmp(file, "PK", 2) == 0; at++)
        if (memcmp(file + at, "PK\1\2", 4) == 0)
            mend_checksum(file, size, file + at);

    fm_source *source = fm_source_memory(scope, "input", file, size);
    REQUIRE((source && fuzz(scope, source)) || (error.status != FMTR_OK && *error.message));
    return 0;
}
