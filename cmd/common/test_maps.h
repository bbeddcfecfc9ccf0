/* fmtr-test's maps, as tables and as surface files. */
#ifndef CMD_TEST_MAPS_H
#define CMD_TEST_MAPS_H

#include "maps.h"
#include "model/test.h"

/* A row for each point, or for each cluster if the maps have them. */
FM_MUST bool put_test_maps(fm_scope *scope, fm_sink *out, const fm_test_map *maps, size_t count);

FM_MUST bool add_test_maps(fm_scope *scope, map_writer *out, const fm_test_map *maps, size_t count);

#endif
