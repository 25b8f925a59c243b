/* Rows that become a table or a JSON array. Nothing is printed until all have come. */
#pragma once

#include "output.h"

typedef const char *cell_fn(char out[CELL_SIZE], const json_t *row, const char *key);

/* A list of columns ends in one with no heading. */
struct column {
    const char *heading;
    const char *key;
    bool is_number;
    cell_fn *format; /* NULL for object_format() */
};

struct sheet;

struct sheet *sheet_new(const struct column *columns, bool json);

/* Takes the row's reference. */
void sheet_add(struct sheet *sheet, json_t *row);

void sheet_print(struct sheet *sheet);
void sheet_free(struct sheet *sheet);

/* Prints an array of rows as a table after an empty line, unless it has none. */
void sheet_print_section(const struct column *columns, const json_t *rows);

cell_fn cell_duration;
