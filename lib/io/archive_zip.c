/* The zip file, by libzip, in memory so that nothing seeks.  Members are stored, not deflated:
 * doubles hardly shrink, and what is unpacked can never be larger than the file. */
#include "io/archive_zip.h"

#include <errno.h>
#include <string.h>

#include <zip.h>

#define SUFFIX ".npy"

enum {
    SUFFIX_SIZE = sizeof SUFFIX - 1,
    FIXED_TIME = 12 << 11,   /* noon, which no time zone skips */
    FIXED_DATE = 1 << 5 | 1, /* 1 January 1980 */
    COPY_SIZE = 1 << 18
};

struct fm_zip *fm_zip_new(fm_scope *scope, const char *name)
{
    struct fm_zip *zip = FM_NEW(scope, struct fm_zip, 1);
    if (!zip)
        return NULL;
    zip->store = fm_scope_within(scope);
    zip->store.error = &zip->failure;
    zip->name = fm_format(scope, "%s", name);
    return zip->name && fm_defer_release(scope, &zip->store) ? zip : NULL;
}

bool fm_zip_add(struct fm_zip *zip, const char *name, const fm_member *member)
{
    const size_t count = zip->names.count;
    if (!FM_GROW(&zip->store, zip->member, zip->capacity, count + 1) ||
        !fm_labels_add(&zip->store, &zip->names, name, NULL))
        return false;
    zip->member[count] = *member;
    return zip->names.count > count ||
           fm_fail(&zip->store, "%s: has two members named \"%s\"", zip->name, name);
}

bool fm_zip_failed(fm_scope *scope, const struct fm_zip *zip)
{
    *scope->error = zip->failure;
    return false;
}

/* libzip's handles. */
typedef struct {
    zip_source_t *bytes;
    zip_t *archive;
    zip_error_t error;
} container;

static void close_container(void *thing)
{
    container *box = thing;
    zip_discard(box->archive);
    zip_source_free(box->bytes);
    zip_error_fini(&box->error);
}

static bool open_container(container *box, const void *bytes, size_t size, int flags)
{
    box->bytes = zip_source_buffer_create(bytes, size, 0, &box->error);
    box->archive = box->bytes ? zip_open_from_source(box->bytes, flags, &box->error) : NULL;
    if (box->archive)
        zip_source_keep(box->bytes);
    return box->archive;
}

static container *new_container(fm_scope *scope)
{
    container *box = FM_NEW(scope, container, 1);
    if (!box)
        return NULL;
    zip_error_init(&box->error);
    return fm_defer(scope, close_container, box) ? box : NULL;
}

/* libzip takes the header and the columns from where they are.  In memory, it can fail only for
 * want of more. */
static bool write_member(fm_scope *scope, zip_t *archive, const char *name, const fm_member *member)
{
    const fm_npy_header *header = &member->header;
    const size_t bytes = fm_npy_count(&header->shape) * header->width;
    const size_t pieces = !bytes ? 0 : member->stride ? header->shape.length[0] : 1;
    zip_buffer_fragment_t *piece = FM_NEW(scope, zip_buffer_fragment_t, 1 + pieces);
    char *text = FM_NEW(scope, char, FM_NPY_WRITTEN), *path = fm_format(scope, "%s" SUFFIX, name);
    if (!piece || !text || !path)
        return false;
    piece[0] = (zip_buffer_fragment_t){(zip_uint8_t *)text, fm_npy_header_print(text, header)};
    for (size_t i = 0; i < pieces; i++)
        piece[1 + i] = (zip_buffer_fragment_t){
            (zip_uint8_t *)member->items + i * member->stride * header->width, bytes / pieces};

    zip_source_t *content = zip_source_buffer_fragment(archive, piece, 1 + pieces, 0);
    const zip_int64_t index = content ? zip_file_add(archive, path, content, 0) : -1;
    if (index < 0)
        zip_source_free(content);
    return (index >= 0 &&
            zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_dostime(archive, (zip_uint64_t)index, FIXED_TIME, FIXED_DATE, 0) == 0) ||
           fm_no_memory(scope);
}

bool fm_zip_write(fm_scope *scope, const struct fm_zip *zip, fm_sink *sink)
{
    FM_SCRATCH(scratch, scope);
    container *box = new_container(scratch);
    char *buffer = FM_NEW(scratch, char, COPY_SIZE);
    if (!box || !buffer || !open_container(box, NULL, 0, ZIP_TRUNCATE))
        return fm_no_memory(scope);
    for (size_t i = 0; i < zip->names.count; i++)
        if (!write_member(scratch, box->archive, zip->names.name[i], &zip->member[i]))
            return false;
    if (zip_close(box->archive) != 0)
        return fm_no_memory(scope);
    box->archive = NULL;

    zip_int64_t size = zip_source_open(box->bytes);
    while (size >= 0 && (size = zip_source_read(box->bytes, buffer, COPY_SIZE)) > 0)
        fm_put(sink, buffer, (size_t)size);
    return size == 0 || fm_no_memory(scope);
}

/* When memory fails while libzip reads the directory, it says that there is none. */
static bool unreadable(fm_scope *scope, const struct fm_zip *zip, zip_error_t *error)
{
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY || errno == ENOMEM)
        return fm_no_memory(scope);
    return fm_fail(scope, "%s: is corrupt or cut off (%s); make it again", zip->name,
                   zip_error_strerror(error));
}

static void close_file(void *file)
{
    (void)zip_fclose(file);
}

/* The checksum is verified on meeting the end, so one byte too many is asked for. */
static bool unpack(fm_scope *scope, struct fm_zip *zip, zip_t *archive, const zip_stat_t *entry,
                   unsigned char **bytes)
{
    FM_SCRATCH(scratch, scope);
    *bytes = FM_NEW(&zip->store, unsigned char, entry->size + FM_NPY_PREAMBLE);
    if (!*bytes)
        return fm_zip_failed(scope, zip);
    zip_file_t *file = zip_fopen_index(archive, entry->index, 0);
    if (!file)
        return unreadable(scope, zip, zip_get_error(archive));
    return fm_defer(scratch, close_file, file) &&
           ((zip_fread(file, *bytes, entry->size) == (zip_int64_t)entry->size &&
             zip_fread(file, *bytes + entry->size, 1) == 0) ||
            unreadable(scope, zip, zip_file_get_error(file)));
}

static bool read_member(fm_scope *scope, struct fm_zip *zip, zip_t *archive,
                        const zip_stat_t *entry)
{
    FM_SCRATCH(scratch, scope);
    const size_t length = strlen(entry->name);
    if (length < SUFFIX_SIZE || strcmp(entry->name + length - SUFFIX_SIZE, SUFFIX) != 0)
        return fm_fail(scope, "%s: is a zip file or a workbook that fmtr did not write; %s",
                       zip->name, "unpack it, or save it as CSV");
    if (entry->comp_method != ZIP_CM_STORE)
        return fm_fail(scope, "%s: has compressed members, so fmtr did not write it", zip->name);

    unsigned char *bytes;
    const char *name = fm_format(scratch, "%.*s", (int)(length - SUFFIX_SIZE), entry->name);
    if (!name || !unpack(scope, zip, archive, entry, &bytes))
        return false;
    const size_t size = fm_npy_header_size(bytes);
    fm_member member = {0};
    if (!size || size > entry->size ||
        !fm_npy_header_parse(scope, zip->name, bytes, size, &member.header) ||
        fm_npy_count(&member.header.shape) * member.header.width != entry->size - size)
        return fm_fail(scope, "%s: the member \"%s\" is not an array that fmtr writes", zip->name,
                       name);
    member.items = bytes + size;
    return fm_zip_add(zip, name, &member) || fm_zip_failed(scope, zip);
}

bool fm_zip_read(fm_scope *scope, fm_source *source, struct fm_zip *zip)
{
    FM_SCRATCH(scratch, scope);
    char *bytes;
    size_t size;
    container *box;
    if (!fm_source_rest(scratch, source, &bytes, &size) || !(box = new_container(scratch)))
        return false;
    errno = 0;
    if (!open_container(box, bytes, size, ZIP_RDONLY | ZIP_CHECKCONS))
        return unreadable(scope, zip, &box->error);

    const zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(box->archive, 0);
    for (zip_uint64_t i = 0, unclaimed = size; i < count; i++) {
        zip_stat_t entry;
        if (zip_stat_index(box->archive, i, ZIP_FL_ENC_RAW, &entry) != 0)
            return unreadable(scope, zip, zip_get_error(box->archive));
        if (entry.comp_method == ZIP_CM_STORE &&
            __builtin_sub_overflow(unclaimed, entry.size, &unclaimed))
            return fm_fail(scope, "%s: is corrupt: its members are larger than itself", zip->name);
        if (!read_member(scope, zip, box->archive, &entry))
            return false;
    }
    return true;
}
