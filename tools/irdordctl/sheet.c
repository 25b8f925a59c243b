#include "sheet.h"

#include <libsmartcols.h>
#include <stdlib.h>

struct sheet {
    const struct column *columns;
    struct libscols_table *table; /* NULL for JSON */
    FILE *stream;                 /* JSON is kept as text, which is far smaller than its values */
    char *text;
    size_t size;
    size_t rows;
};

struct sheet *sheet_new(const struct column *columns, bool json)
{
    struct sheet *sheet = output_need(calloc(1, sizeof(*sheet)));

    sheet->columns = columns;
    if (json) {
        sheet->stream = output_need(open_memstream(&sheet->text, &sheet->size));
        return sheet;
    }
    sheet->table = output_need(scols_new_table());
    /* Cells are printable already, and a narrow terminal must not cut a number short. */
    scols_table_enable_noencoding(sheet->table, true);
    scols_table_set_termforce(sheet->table, SCOLS_TERMFORCE_NEVER);
    scols_table_set_column_separator(sheet->table, "  ");
    for (const struct column *column = columns; column->heading; column++)
        output_need(scols_table_new_column(sheet->table, column->heading, 0,
                                           column->is_number ? SCOLS_FL_RIGHT : 0));
    return sheet;
}

static void add_line(struct sheet *sheet, const json_t *row)
{
    struct libscols_line *line = output_need(scols_table_new_line(sheet->table, NULL));

    for (size_t i = 0; sheet->columns[i].heading; i++) {
        const struct column *column = &sheet->columns[i];
        cell_fn *format = column->format ? column->format : object_format;
        char cell[CELL_SIZE];

        if (scols_line_set_data(line, i, format(cell, row, column->key)) < 0)
            output_need(NULL);
    }
}

void sheet_add(struct sheet *sheet, json_t *row)
{
    if (sheet->table)
        add_line(sheet, row);
    else if (fputs(sheet->rows ? "," : "", sheet->stream) < 0 ||
             json_dumpf(row, sheet->stream, JSON_COMPACT) < 0)
        output_need(NULL);
    sheet->rows++;
    json_decref(row);
}

void sheet_print(struct sheet *sheet)
{
    if (!sheet->table) {
        fflush(sheet->stream);
        printf("[%s]\n", sheet->text);
    } else if (sheet->rows > 0) {
        scols_print_table(sheet->table);
    } else {
        for (const struct column *column = sheet->columns; column->heading; column++)
            printf("%s%s", column->heading, column[1].heading ? "  " : "\n");
    }
}

void sheet_free(struct sheet *sheet)
{
    if (sheet->stream)
        fclose(sheet->stream);
    scols_unref_table(sheet->table);
    free(sheet->text);
    free(sheet);
}

void sheet_print_section(const struct column *columns, const json_t *rows)
{
    size_t index;
    json_t *row;

    if (json_array_size(rows) == 0)
        return;

    struct sheet *sheet = sheet_new(columns, false);
    json_array_foreach(rows, index, row)
        sheet_add(sheet, json_incref(row));
    putchar('\n');
    sheet_print(sheet);
    sheet_free(sheet);
}

const char *cell_duration(char out[CELL_SIZE], const json_t *row, const char *key)
{
    return duration_format(out, object_number(row, key));
}
