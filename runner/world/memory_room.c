#include "runner/world/memory_room.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Gives the rest of the first line that has `label`, or NULL. */
static char *find_line(const char *folder, const char *name, const char *label, char line[PATH_MAX])
{
    FILE *file =
        snprintf(line, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? fopen(line, "re") : NULL;
    if (!file)
        return NULL;
    char *found = NULL;
    while (!found && fgets(line, PATH_MAX, file))
        found = strstr(line, label);
    fclose(file);
    if (!found)
        return NULL;
    found[strcspn(found, "\n")] = '\0';
    return found + strlen(label);
}

static uint64_t read_bytes(const char *folder, const char *name, const char *label,
                           uint64_t otherwise)
{
    char line[PATH_MAX];
    char *text = find_line(folder, name, label, line);
    if (!text || !isdigit((unsigned char)text[strspn(text, " \t")]))
        return otherwise;
    uint64_t number = strtoull(text, &text, 10);
    return strstr(text, "kB") ? number * 1024 : number;
}

/* Slurm sets its limit on the job, some levels above the group that the process is in. */
static uint64_t least_in_groups(const char *root, const char *label, const char *mount,
                                const char *name)
{
    char line[PATH_MAX], folder[PATH_MAX];
    const char *group = find_line(root, "proc/self/cgroup", label, line);
    if (!group || snprintf(folder, sizeof folder, "%s%s/%s", root, mount, group) >= PATH_MAX)
        return UINT64_MAX;
    uint64_t least = read_bytes(folder, name, "", UINT64_MAX);
    for (char *slash; (slash = strrchr(folder + strlen(root) + strlen(mount), '/'));) {
        *slash = '\0';
        least = min_u64(least, read_bytes(folder, name, "", UINT64_MAX));
    }
    return least;
}

static uint64_t group_limit(const char *root)
{
    return min_u64(
        least_in_groups(root, "0::/", "/sys/fs/cgroup", "memory.max"),
        least_in_groups(root, ":memory:/", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"));
}

static void lower(struct memory_room *room, uint64_t bytes, uint64_t swap_bytes, const char *limit)
{
    if (bytes < room->bytes && swap_bytes < room->bytes - bytes)
        *room = (struct memory_room){bytes + swap_bytes, limit};
}

static uint64_t left_under(int resource, const char *root, const char *used_label)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return limit.rlim_cur -
           min_u64(limit.rlim_cur, read_bytes(root, "proc/self/status", used_label, 0));
}

struct memory_room memory_room_of_process(const char *root)
{
    uint64_t swap_bytes = read_bytes(root, "proc/meminfo", "SwapTotal:", 0);
    uint64_t group_swap_bytes = least_in_groups(root, "0::/", "/sys/fs/cgroup", "memory.swap.max");
    struct memory_room room = {UINT64_MAX, "nothing"};
    lower(&room, read_bytes(root, "proc/meminfo", "MemTotal:", UINT64_MAX), swap_bytes,
          "this machine");
    lower(&room, group_limit(root), min_u64(swap_bytes, group_swap_bytes),
          "the cgroup of this job or container");
    lower(&room, left_under(RLIMIT_AS, root, "VmSize:"), 0, "the address space limit (ulimit -v)");
    lower(&room, left_under(RLIMIT_DATA, root, "VmData:"), 0, "the data limit (ulimit -d)");
    return room;
}

uint64_t memory_room_to_share(const char *root)
{
    return min_u64(read_bytes(root, "proc/meminfo", "MemAvailable:", UINT64_MAX),
                   group_limit(root));
}
