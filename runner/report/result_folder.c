#include "runner/report/result_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/report/stage.h"

/* Names the files that ibtwin wrote, one on each line: only those may be replaced or removed. */
static const char manifest_name[] = ".ibtwin-files";

struct result_folder {
    struct arena arena;
    char *path;
    const char *const *names;
    size_t name_count;
    struct stage stage;
};

struct listed_file {
    struct listed_file *next;
    const char *name;
};

struct move {
    struct move *previous;
    const char *from, *to;
};

/* Out of memory gives a path on which every call fails; write_failed() then tells the cause. */
static const char *join(struct result_folder *folder, const char *parent, const char *name)
{
    const char *path = arena_format(&folder->arena, "%s/%s", parent, name);
    return path ? path : "";
}

static bool write_failed(const struct result_folder *folder, const char *name, int cause,
                         struct error *error)
{
    if (folder->arena.failed)
        return error_out_of_memory(error);
    bool full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    return error_machine(error, "cannot write %s/%s: %s; %s another folder with --out",
                         folder->path, name, strerror(cause),
                         full ? "make room, or choose" : "choose");
}

static bool is_regular_file(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

/* The files of the earlier run that are still there, the last written first. */
static struct listed_file *earlier_files(struct result_folder *folder)
{
    const char *path = join(folder, folder->path, manifest_name);
    if (!is_regular_file(path))
        return NULL;
    FILE *manifest = fopen(path, "r");
    if (!manifest) {
        folder->arena.failed |= errno == ENOMEM;
        return NULL;
    }
    struct listed_file *files = NULL;
    char name[NAME_MAX + 2];
    while (fgets(name, sizeof name, manifest)) {
        name[strcspn(name, "\n")] = '\0';
        if (strchr(name, '/') || strcmp(name, manifest_name) == 0 ||
            !is_regular_file(join(folder, folder->path, name)))
            continue;
        struct listed_file *file = arena_alloc(&folder->arena, 1, sizeof *file);
        const char *copy = arena_copy_text(&folder->arena, name);
        if (!file || !copy)
            break;
        *file = (struct listed_file){files, copy};
        files = file;
    }
    fclose(manifest);
    return files;
}

static bool check_ownership(struct result_folder *folder, const struct listed_file *earlier,
                            struct error *error)
{
    for (size_t i = 0; i < folder->name_count; i++) {
        const struct listed_file *file = earlier;
        while (file && strcmp(file->name, folder->names[i]) != 0)
            file = file->next;
        const char *path = join(folder, folder->path, folder->names[i]);
        if (folder->arena.failed)
            return error_out_of_memory(error);
        if (!file && exists(path))
            return error_input(error,
                               "%s: the results would replace this file, which is not from an "
                               "earlier run; move it, or choose another folder with --out",
                               path);
    }
    return true;
}

/* Cuts `path` down to the part that exists. */
static const char *existing_part(char *path)
{
    while (!exists(path)) {
        char *slash = strrchr(path, '/');
        if (!slash || slash == path)
            return slash ? "/" : ".";
        *slash = '\0';
    }
    return path;
}

static bool make_stage(struct result_folder *folder, struct error *error)
{
    char *path = arena_copy_text(&folder->arena, folder->path);
    if (!path)
        return error_out_of_memory(error);
    const char *parent = existing_part(path);
    stages_remove_stale(parent, false);
    return stage_make(&folder->stage, parent, &folder->arena) ||
           write_failed(folder, "", errno, error);
}

static bool write_manifest(struct result_folder *folder, struct error *error)
{
    struct result_file file;
    if (!result_file_open(folder, manifest_name, &file, error))
        return false;
    for (size_t i = 0; i < folder->name_count; i++)
        fprintf(file.stream, "%s\n", folder->names[i]);
    return result_file_close(folder, &file, error);
}

static bool set_path(struct result_folder *folder, const char *path, struct error *error)
{
    if (!*path)
        return error_input(error, "--out: got an empty name; name a folder");
    folder->path = arena_copy_text(&folder->arena, path);
    if (!folder->path)
        return error_out_of_memory(error);
    for (size_t end = strlen(path) - 1; end > 0 && path[end] == '/'; end--)
        folder->path[end] = '\0';
    return true;
}

struct result_folder *result_folder_begin(const char *path, const char *const *names, size_t count,
                                          struct error *error)
{
    struct result_folder *folder = calloc(1, sizeof *folder);
    if (!folder) {
        error_out_of_memory(error);
        return NULL;
    }
    folder->names = names;
    folder->name_count = count;
    if (set_path(folder, path, error) && check_ownership(folder, earlier_files(folder), error) &&
        make_stage(folder, error) && write_manifest(folder, error))
        return folder;
    result_folder_free(folder);
    return NULL;
}

bool result_file_open(struct result_folder *folder, const char *name, struct result_file *file,
                      struct error *error)
{
    FILE *stream = fopen(join(folder, folder->stage.incoming, name), "wbx");
    *file = (struct result_file){.stream = stream, .name = name};
    return stream || write_failed(folder, name, errno, error);
}

static void note_failure(struct result_file *file)
{
    if (!file->failure)
        file->failure = errno ? errno : EIO;
}

void result_file_write(struct result_file *file, const void *bytes, size_t size)
{
    if (!file->failure && size && fwrite(bytes, 1, size, file->stream) != size)
        note_failure(file);
}

bool result_file_check(const struct result_folder *folder, const struct result_file *file,
                       struct error *error)
{
    return !file->failure || write_failed(folder, file->name, file->failure, error);
}

bool result_file_close(struct result_folder *folder, struct result_file *file, struct error *error)
{
    if (ferror(file->stream))
        note_failure(file);
    if (fclose(file->stream) != 0)
        note_failure(file);
    file->stream = NULL;
    return result_file_check(folder, file, error);
}

/* Renames one file, and records that in `moves` so that it can be undone. */
static bool move_file(struct result_folder *folder, const char *from, const char *to,
                      const char *name, struct move **moves, struct error *error)
{
    struct move *move = arena_alloc(&folder->arena, 1, sizeof *move);
    if (!move)
        return error_out_of_memory(error);
    *move = (struct move){*moves, join(folder, from, name), join(folder, to, name)};
    if (rename(move->from, move->to) != 0)
        return write_failed(folder, name, errno, error);
    *moves = move;
    return true;
}

static bool exchange_files(struct result_folder *folder, struct move **moves, struct error *error)
{
    const struct listed_file *earlier = earlier_files(folder);
    if (!check_ownership(folder, earlier, error))
        return false;
    for (const struct listed_file *file = earlier; file; file = file->next)
        if (!move_file(folder, folder->path, folder->stage.outgoing, file->name, moves, error))
            return false;
    if (is_regular_file(join(folder, folder->path, manifest_name)) &&
        !move_file(folder, folder->path, folder->stage.outgoing, manifest_name, moves, error))
        return false;
    if (!move_file(folder, folder->stage.incoming, folder->path, manifest_name, moves, error))
        return false;
    for (size_t i = 0; i < folder->name_count; i++)
        if (!move_file(folder, folder->stage.incoming, folder->path, folder->names[i], moves,
                       error))
            return false;
    return true;
}

/* A parent that cannot be made shows in the rename that follows. */
static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

bool result_folder_commit(struct result_folder *folder, struct error *error)
{
    make_parents(folder->path);
    if (!exists(folder->path))
        return rename(folder->stage.incoming, folder->path) == 0 ||
               write_failed(folder, "", errno, error);

    /* The folder itself stays: it may hold the user's files, or be a shell's working directory. */
    struct move *moves = NULL;
    if (exchange_files(folder, &moves, error)) {
        stages_remove_stale(folder->path, true);
        return true;
    }
    for (; moves; moves = moves->previous)
        if (rename(moves->to, moves->from) != 0)
            folder->stage.keeps_outgoing = true;
    return false;
}

/* By name, since listing a folder takes memory, and a lack of that may be why the run failed. */
static void remove_by_name(const struct result_folder *folder, const char *parent)
{
    int descriptor = parent ? open(parent, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return;
    for (size_t i = 0; i <= folder->name_count; i++)
        unlinkat(descriptor, i ? folder->names[i - 1] : manifest_name, 0);
    close(descriptor);
}

void result_folder_free(struct result_folder *folder)
{
    if (!folder)
        return;
    remove_by_name(folder, folder->stage.incoming);
    if (!folder->stage.keeps_outgoing)
        remove_by_name(folder, folder->stage.outgoing);
    stage_remove(&folder->stage);
    arena_free(&folder->arena);
    free(folder);
}
