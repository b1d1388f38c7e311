#include "runner/scenario/tables_file.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fabric/topology/table_dump.h"
#include "model/text_stream.h"
#include "runner/scenario/sections.h"
#include "runner/scenario/text_file.h"

/* A dump has a line for each switch and LID, so it is far larger than any other input. */
enum {
    MAX_TABLES_MIB = 1024
};

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Unlike alphasort(), this does not depend on the locale. */
static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool append_file(FILE *joined, const char *folder, const char *name, struct error *error)
{
    struct arena scratch = {0};
    struct text_file file = {0};
    const char *path = arena_format(&scratch, "%s/%s", folder, name);
    bool ok = path ? is_folder(path) ||
                         text_file_read_within(&file, path, MAX_TABLES_MIB, &scratch, error)
                   : error_out_of_memory(error);
    if (ok) {
        size_t length = file.text ? strlen(file.text) : 0;
        fprintf(joined, TABLE_DUMP_FILE_MARK "%.*s\n%s%s", (int)strcspn(name, "\r\n"), name,
                file.text ? file.text : "A folder, whose files are not read\n",
                length && file.text[length - 1] != '\n' ? "\n" : "");
    }
    arena_free(&scratch);
    return ok || error_at(error, "%s", name);
}

/* One text for all of a folder's files, so that one attachment can stand for them. */
static char *join_folder(const char *path, struct arena *arena, struct error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, compare_entries);
    if (count < 0) {
        if (errno == ENOMEM)
            error_out_of_memory(error);
        else
            error_input(error, "cannot list it (%s); give a readable folder", strerror(errno));
        return NULL;
    }
    struct text_stream stream;
    bool ok = text_stream_open(&stream) || error_out_of_memory(error);
    for (int i = 0; i < count; i++) {
        ok = ok && append_file(stream.file, path, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    char *joined = text_stream_close(&stream);
    char *text = ok && joined ? arena_copy_text(arena, joined) : NULL;
    if (ok && !text)
        error_out_of_memory(error);
    free(joined);
    return text;
}

bool scenario_load_tables(struct scenario *scenario, const char *path, struct error *error)
{
    const struct topology *topology = &scenario->topology;
    struct text_file file = {0};
    if (is_folder(path)) {
        file.bytes = file.text = join_folder(path, &scenario->arena, error);
        file.size = file.text ? strlen(file.text) : 0;
    } else {
        text_file_read_within(&file, path, MAX_TABLES_MIB, &scenario->arena, error);
    }
    if (!file.text)
        return error_at(error, "%s", path);
    uint8_t *tables = arena_alloc(&scenario->arena, topology->switch_count, topology->lid_limit);
    if (!tables)
        return error_out_of_memory(error);
    if (!table_dump_read(tables, topology, file.text, &scenario->findings, error))
        return error_at(error, "%s", path);
    scenario->tables = tables;
    scenario->document->files[ATTACHED_TABLES] =
        (struct attachment){TABLES_ATTACHMENT, file.bytes, file.size};
    return true;
}
