#include "labels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "alloc.h"
#include "fail.h"
#include "lines.h"
#include "npy.h"
#include "vecs.h"

typedef struct {
    size_t item;
    char *name;
} Entry;

typedef struct {
    Entry *entries;
    size_t count, capacity;
} List;

static void add_name(List *list, const char *name) {
    list->entries = reserve(list->entries, &list->capacity, list->count + 1, sizeof(Entry));
    list->entries[list->count] = (Entry){list->count, strcpy(allocate(strlen(name) + 1, 1), name)};
    list->count++;
}

/* Gives each number one spelling. Returns false for NaN, and past 2^53, where different integers would share one. */
static bool add_number(List *list, double value) {
    if (!(fabs(value) < 0x1p53)) return false;
    char name[32];
    snprintf(name, sizeof name, "%.16g", value == 0 ? 0 : value);
    add_name(list, name);
    return true;
}

static void add_table(List *list, const char *path, const Table *table) {
    if (table->rows != 1 && table->cols != 1) {
        fail("%s: the shape is %zu x %zu, expected one row or one column of labels", path, table->rows, table->cols);
    }
    for (size_t i = 0; i < table->rows * table->cols; i++) {
        double value = table_at(table, i / table->cols, i % table->cols);
        if (!add_number(list, value)) fail("%s: label %zu is %g, expected a number below 2^53", path, i, value);
    }
}

static void add_lines(List *list, Lines lines) {
    size_t numbers = 0, first_name_line = 0;
    for (char *line; (line = next_line(&lines));) {
        size_t length = strlen(line);
        if (length > 2 && line[0] == '"' && line[length - 1] == '"') {
            line[length - 1] = '\0';
            line++;
        }
        char *end;
        double value = strtod(line, &end);
        bool decimal = *end == '\0' && isfinite(value) && !strpbrk(line, "xX");
        if (!decimal || !add_number(list, value)) add_name(list, line);
        numbers += decimal;
        if (!decimal && !first_name_line) first_name_line = lines.number;
    }
    if (first_name_line && 2 * numbers > list->count) {
        fprintf(stderr, "warning: %s:%zu: most labels are numbers, but this one is not; it counts as a name\n",
                lines.path, first_name_line);
    }
}

static int compare_entries(const void *left, const void *right) {
    return strcmp(((const Entry *)left)->name, ((const Entry *)right)->name);
}

/* Numbers the distinct names, and consumes the list. */
static Labels group_by_name(List list) {
    Labels labels = {list.count, allocate(list.count, sizeof(size_t)), 0, allocate(list.count, sizeof(char *))};
    qsort(list.entries, list.count, sizeof(Entry), compare_entries);
    for (size_t i = 0; i < list.count; i++) {
        Entry entry = list.entries[i];
        if (i == 0 || strcmp(entry.name, labels.names[labels.class_count - 1]) != 0) {
            labels.names[labels.class_count++] = entry.name;
        } else {
            free(entry.name);
        }
        labels.classes[entry.item] = labels.class_count - 1;
    }
    free(list.entries);
    return labels;
}

Labels read_labels(const char *path) {
    File file = read_file(path);
    List list = {0};
    Table table;
    if (parse_npy(&file, &table) || parse_vecs(&file, &table)) {
        add_table(&list, path, &table);
    } else {
        add_lines(&list, open_lines(&file));
    }
    free(file.bytes);
    if (list.count == 0) fail("%s: the file has no labels", path);
    return group_by_name(list);
}

void free_labels(Labels *labels) {
    for (size_t i = 0; i < labels->class_count; i++) free(labels->names[i]);
    free(labels->names);
    free(labels->classes);
}
