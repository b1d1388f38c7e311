#include "runner/report/sweep_store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "model/text_stream.h"
#include "runner/scenario/json_parse.h"
#include "runner/scenario/json_write.h"
#include "runner/scenario/text_file.h"
#include "runner/simgrid/loader.h"

enum {
    MAX_SUMMARY_MIB = 1024,
    BLOCK_BYTES = 16 * 1024,
    STALE_AFTER_S = 3600, /* far longer than any shard takes to write a summary */
};

#define PARTIAL_MARK ".partial-"

static const char own_program[] = "/proc/self/exe";

/* Two Feistel rounds, so that no two states merge. It guards against accidents, not forgery. */
static void digest_word(struct digest *digest, uint64_t word)
{
    digest->halves[0] ^= word;
    for (size_t half = 0; half < 2; half++) {
        uint64_t mixed = (digest->halves[half] + 1) * UINT64_C(0x9E3779B97F4A7C15);
        mixed = (mixed ^ mixed >> 32) * UINT64_C(0xD6E8FEB86659FD93);
        digest->halves[!half] += mixed ^ mixed >> 29;
    }
}

static void digest_bytes(struct digest *digest, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, min_u64(sizeof word, size - at));
        digest_word(digest, word);
    }
    digest_word(digest, size);
}

static bool digest_file(struct digest *digest, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    char block[BLOCK_BYTES];
    while (!feof(file) && !ferror(file))
        digest_bytes(digest, block, fread(block, 1, sizeof block, file));
    bool is_read = !ferror(file);
    fclose(file);
    return is_read;
}

bool sweep_store_open(struct sweep_store *store, const char *result_folder, struct arena *arena,
                      struct error *error)
{
    *store = (struct sweep_store){.folder = arena_format(arena, "%s/cases", result_folder)};
    if (!digest_file(&store->program, own_program))
        return error_machine(error,
                             "cannot read %s, to tell which saved cases are this build's: %s",
                             own_program, strerror(errno));
    uint64_t number = (uint64_t)getpid();
    if (getrandom(&number, sizeof number, 0) < 0)
        number ^= (uint64_t)time(NULL) << 32;
    snprintf(store->partial_mark, sizeof store->partial_mark, PARTIAL_MARK "%016" PRIx64, number);
    char module[PATH_MAX];
    if (actors_find_module(module))
        digest_file(&store->program, module); /* only runs with programs need it to be there */
    return !arena->failed || error_out_of_memory(error);
}

static bool cannot_write(const char *path, int cause, struct error *error)
{
    return error_machine(error,
                         "cannot write %s: %s; make room, or choose another folder with --out",
                         path, strerror(cause));
}

void sweep_store_tidy(const struct sweep_store *store)
{
    DIR *listing = opendir(store->folder);
    if (!listing)
        return;
    struct stat status;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strspn(entry->d_name, "0123456789abcdef") == 2 * sizeof(struct digest) &&
            fnmatch("*.json" PARTIAL_MARK "*", entry->d_name, 0) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (strstr(entry->d_name, store->partial_mark) ||
             difftime(time(NULL), status.st_mtime) > STALE_AFTER_S))
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

bool sweep_store_make_folder(const struct sweep_store *store, struct error *error)
{
    char *path = store->folder;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    struct stat status;
    if ((mkdir(path, 0777) != 0 && errno != EEXIST) || stat(path, &status) != 0)
        return cannot_write(path, errno, error);
    return S_ISDIR(status.st_mode) ||
           error_input(error,
                       "%s: a sweep needs this name for a folder; move the file, or choose "
                       "another folder with --out",
                       path);
}

const char *sweep_store_path(const struct sweep_store *store, const struct scenario *scenario,
                             struct arena *arena)
{
    struct text_stream stream;
    if (text_stream_open(&stream))
        json_write(stream.file, scenario_resolved(scenario));
    char *text = text_stream_close(&stream);
    if (!text)
        return NULL;
    struct digest digest = store->program;
    digest_bytes(&digest, text, stream.size);
    free(text);
    const struct attachment *files = scenario_attachments(scenario);
    for (size_t i = 0; i < ATTACHED_COUNT; i++)
        digest_bytes(&digest, files[i].bytes, files[i].name ? files[i].size : 0);
    return arena_format(arena, "%s/%016" PRIx64 "%016" PRIx64 ".json", store->folder,
                        digest.halves[0], digest.halves[1]);
}

cJSON *sweep_store_read(const char *path, struct arena *arena)
{
    struct arena scratch = {0};
    struct error ignored = {0};
    struct text_file file;
    struct reader reader = {.arena = arena, .error = &ignored, .file_name = path};
    cJSON *summary = text_file_read_within(&file, path, MAX_SUMMARY_MIB, &scratch, &ignored)
                         ? json_parse(&reader, file.text)
                         : NULL;
    arena_free(&scratch);
    return summary && cJSON_IsString(json_member(summary, "verdict")) ? summary : NULL;
}

bool sweep_store_write(const struct sweep_store *store, const char *path, const cJSON *summary,
                       struct error *error)
{
    char partial[PATH_MAX];
    if (snprintf(partial, sizeof partial, "%s%sXXXXXX", path, store->partial_mark) >= PATH_MAX)
        return cannot_write(path, ENAMETOOLONG, error);
    int descriptor = mkstemp(partial);
    if (descriptor < 0)
        return cannot_write(path, errno, error);
    /* mkstemp() keeps a file from the rest of a team. */
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
    FILE *stream = fdopen(descriptor, "w");
    if (stream)
        json_write(stream, summary);
    bool is_written = stream && fflush(stream) == 0 && !ferror(stream);
    is_written = (stream ? fclose(stream) : close(descriptor)) == 0 && is_written;
    if (is_written && rename(partial, path) == 0)
        return true;
    int cause = errno;
    unlink(partial);
    return cannot_write(path, cause, error);
}
