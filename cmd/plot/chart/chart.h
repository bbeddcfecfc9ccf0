/* A chart turns one kind of table into a figure.  A new one is a file here and a line in plot.c. */
#ifndef FM_PLOT_CHART_CHART_H
#define FM_PLOT_CHART_CHART_H

#include "plot/plot.h"

typedef struct {
    const char *holds;                    /* what the table holds, for messages */
    bool (*knows)(const fm_table *table); /* NULL for any table */
    bool (*draw)(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure);
    bool maps, terms; /* it can use a domain; it can pick a term */
} fm_chart;

extern const fm_chart fm_coefficient_chart, fm_score_chart, fm_check_chart, fm_held_out_chart,
    fm_held_out_mse_chart, fm_term_test_chart, fm_test_map_chart, fm_cluster_chart,
    fm_spectrum_chart, fm_wide_prediction_chart, fm_prediction_chart, fm_column_chart;

/* True if the table has all these columns; NULL ends the list. */
bool fm_has_columns(const fm_table *table, const char *const *names);
#define FM_HAS_COLUMNS(table, ...) fm_has_columns(table, (const char *const[]){__VA_ARGS__, NULL})

/* Reads columns by name.  One that is NULL, or that the table lacks, is all "" or NaN. */
FM_MUST bool fm_read_columns(fm_scope *scope, const fm_table *table, const char *const *texts,
                             size_t text_count, const char *const *numbers, size_t number_count,
                             fm_cells *out);

/* A distinct name for each row: its first `labels` texts, or its number. */
FM_MUST const char *const *fm_row_names(fm_scope *scope, const fm_cells *cells, size_t labels);

/* The column in which fmtr-predict gives its intervals' level, or FM_NONE. */
size_t fm_level_column(const fm_table *table);

/* What a level in that column says of the bounds, as "95% prediction"; NULL on failure. */
FM_MUST const char *fm_bounds_at(fm_scope *scope, const fm_table *table, double level);

/* The length of what comes before `suffix` in a name that ends so, or 0. */
size_t fm_stem_length(const char *name, const char *suffix);

#endif
