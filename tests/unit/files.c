#include "files.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <zlib.h>

#include "support.h"

fm_source *source_of(fm_scope *scope, file content)
{
    fm_source *source = fm_source_memory(scope, "in", content.bytes, content.size);
    must(source);
    return source;
}

fm_source *source_of_text(fm_scope *scope, const char *text)
{
    return source_of(scope, (file){(char *)text, strlen(text)});
}

static void close_stream(void *stream)
{
    (void)fclose(stream);
}

capture start_capture(fm_scope *scope)
{
    FILE *stream = tmpfile();
    must(stream && fm_defer(scope, close_stream, stream));
    const capture output = {fm_sink_open(scope, fileno(stream), "out"), fileno(stream)};
    must(output.sink);
    return output;
}

file captured(fm_scope *scope, capture output)
{
    must(fm_sink_flush(scope, output.sink));
    const off_t size = lseek(output.descriptor, 0, SEEK_END);
    const file content = {FM_NEW(scope, char, (size_t)size + 1), (size_t)size};
    must(content.bytes && pread(output.descriptor, content.bytes, content.size, 0) == size);
    return content;
}

file gzipped(fm_scope *scope, file content)
{
    const capture output = start_capture(scope);
    gzFile packer = gzdopen(dup(output.descriptor), "w1");
    must(packer && gzfwrite(content.bytes, 1, content.size, packer) == content.size);
    must(gzclose(packer) == Z_OK);
    return captured(scope, output);
}
