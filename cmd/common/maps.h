/* Named maps over the points of a model's functions, as the files that viewers open. */
#ifndef CMD_MAPS_H
#define CMD_MAPS_H

#include "base/mesh.h"
#include "data/formula.h"
#include "tool.h"

#define MAP_FORMATS "mgh mgz gii ply vtk"

/* Whether the format is one of those, and whether it is one that holds the mesh too. */
bool wants_maps(const command *line);
bool wants_mesh(const command *line);

typedef struct map_writer map_writer;

/* Opens the output, or one for each of the formula's functions if -o's name has %s.  Without a
 * formula the name is taken as it is. */
FM_MUST map_writer *maps_open(fm_scope *scope, const command *line, const fm_formula *formula);

/* Whether each function has a file of its own. */
bool maps_apart(const map_writer *writer);

/* Adds a map of the named function: a column for each point, with one row, or three for a vector.
 * `mesh` may be NULL where there is none.  Nothing is copied, so all must last until written. */
FM_MUST bool maps_add(fm_scope *scope, map_writer *writer, const char *function,
                      const fm_mesh *mesh, const char *name, fm_matrix values);

/* For more maps than memory holds, in a format without the mesh: writes those added so far, as one
 * of `batches` that are all alike in size. */
FM_MUST bool maps_flush(fm_scope *scope, map_writer *writer, size_t batches);

/* Writes what is left, and gives the files their names. */
FM_MUST bool maps_close(fm_scope *scope, map_writer *writer);

#endif
