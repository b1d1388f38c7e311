#include "runner/report/output_files.h"

#include <string.h>

/* A name from a topology file may hold anything, so what a file's name cannot is written %NN. */
static const char *file_name(struct arena *arena, const char *host, const char *ending)
{
    char *name = arena_alloc(arena, 3 * strlen(host) + strlen(ending) + 1, 1);
    char *end = name;
    for (const char *at = host; name && *at; at++) {
        bool is_unfit = strchr("/%", *at) || (uint8_t)*at < ' ' || (at == host && *at == '.');
        end += snprintf(end, sizeof "%NN", is_unfit ? "%%%02X" : "%c", (uint8_t)*at);
    }
    if (name)
        memcpy(end, ending, strlen(ending) + 1);
    return name;
}

bool output_files_name(struct output_files *set, const struct topology *topology,
                       const struct software_results *software)
{
    uint32_t count = software->process_count;
    set->files = arena_alloc(&set->arena, 2 * (size_t)count, sizeof *set->files);
    set->first_of_process = arena_alloc(&set->arena, count, sizeof *set->first_of_process);
    for (uint32_t i = 0; !set->arena.failed && i < count; i++) {
        uint32_t host = software->processes[i].host, first = 0;
        while (software->processes[first].host != host)
            first++;
        set->first_of_process[i] = first < i ? set->first_of_process[first] : set->count;
        if (first < i)
            continue;
        const char *name = topology->nodes[host].name;
        set->files[set->count++].name = file_name(&set->arena, name, ".stdout");
        set->files[set->count++].name = file_name(&set->arena, name, ".stderr");
    }
    return !set->arena.failed;
}

bool output_files_open(struct output_files *set, struct result_folder *folder, struct error *error)
{
    for (size_t i = 0; i < set->count; i++)
        if (!result_file_open(folder, set->files[i].name, &set->files[i], error))
            return false;
    return true;
}

void output_files_write(struct output_files *set, const struct output_record *record)
{
    if (record->count)
        result_file_write(&set->files[set->first_of_process[record->process] + record->is_error],
                          record->bytes, record->count);
}

bool output_files_close(struct output_files *set, struct result_folder *folder, struct error *error)
{
    for (size_t i = 0; i < set->count; i++)
        if (!result_file_close(folder, &set->files[i], error))
            return false;
    return true;
}

void output_files_free(struct output_files *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->files[i].stream)
            fclose(set->files[i].stream);
    arena_free(&set->arena);
}
