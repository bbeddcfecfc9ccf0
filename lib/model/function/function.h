/* Functions on scalars: Reimherr, Sriperumbudur and Kang, "Optimal Function-on-Scalar Regression
 * over Complex Domains". */
#ifndef FM_MODEL_FUNCTION_FUNCTION_H
#define FM_MODEL_FUNCTION_FUNCTION_H

#include "model/model.h"

/* Boils the data down to a summary, which says that it is the inputs' part of the rows. */
FM_MUST bool fm_summary_write(fm_scope *scope, const fm_request *request, const fm_inputs *inputs,
                              const fm_data *data, fm_sink *sink);

/* For fmtr-info, from an archive of the kind "summary". */
FM_MUST bool fm_summary_facts(fm_scope *scope, fm_archive archive, const char **formula,
                              fm_fact **facts, size_t *count);

/* Reads summaries in place of tables.  `request` must offer the basis that they were made with. */
FM_MUST bool fm_summaries_read(fm_scope *scope, const fm_formula *formula, const fm_inputs *inputs,
                               const fm_request *request, fm_data *out);

#endif
