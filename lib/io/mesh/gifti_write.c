/* Writes GIFTI with a named array for each map, and no surface. */
#include "io/surface.h"

#include <endian.h>
#include <string.h>

#include "io/xml.h"

static void begin(fm_sink *sink, size_t points, size_t maps)
{
    (void)points;
    fm_put_format(sink,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<GIFTI Version=\"1.0\" NumberOfDataArrays=\"%zu\">\n"
                  "<MetaData/>\n<LabelTable/>\n",
                  maps);
}

static void put(fm_sink *sink, const char *name, fm_matrix row)
{
    fm_put_format(sink,
                  "<DataArray Intent=\"NIFTI_INTENT_NONE\" DataType=\"NIFTI_TYPE_FLOAT32\" "
                  "ArrayIndexingOrder=\"RowMajorOrder\" Dimensionality=\"1\" Dim0=\"%zu\" "
                  "Encoding=\"Base64Binary\" Endian=\"LittleEndian\" ExternalFileName=\"\" "
                  "ExternalFileOffset=\"0\">\n<MetaData><MD><Name>Name</Name><Value>",
                  row.cols);
    fm_put_xml(sink, name);
    fm_put_text(sink, "</Value></MD></MetaData>\n<Data>");
    fm_base64 data = {.sink = sink};
    for (size_t v = 0; v < row.cols; v++) {
        const float value = (float)FM_AT(row, 0, v);
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits = htole32(bits);
        fm_put_base64(&data, &bits, sizeof bits);
    }
    fm_end_base64(&data);
    fm_put_text(sink, "</Data>\n</DataArray>\n");
}

static void end(fm_sink *sink)
{
    fm_put_text(sink, "</GIFTI>\n");
}

const fm_overlay_format fm_gifti_overlay = {begin, put, end};
