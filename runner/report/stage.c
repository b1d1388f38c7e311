#include "runner/report/stage.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define STAGE_PREFIX ".ibtwin-partial-"

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    /* On some shared file systems, a lock that another machine holds does not show. */
    FOREIGN_STALE_AFTER_S = 7 * 24 * 3600,
};

/* The locked file, which names the owner's machine. */
static const char owner_name[] = "owner";
static const char incoming_name[] = "new";
static const char outgoing_name[] = "old";

static struct utsname this_machine(void)
{
    struct utsname machine = {0};
    uname(&machine);
    return machine;
}

bool stage_make(struct stage *stage, const char *parent, struct arena *arena)
{
    *stage = (struct stage){.lock = -1};
    char *path = arena_format(arena, "%s/" STAGE_PREFIX "XXXXXX", parent);
    if (!path || !mkdtemp(path))
        return false;
    stage->path = path;
    stage->incoming = arena_format(arena, "%s/%s", path, incoming_name);
    stage->outgoing = arena_format(arena, "%s/%s", path, outgoing_name);
    const char *owner = arena_format(arena, "%s/%s", path, owner_name);
    if (!stage->incoming || !stage->outgoing || !owner)
        return false;
    stage->lock = open(owner, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (stage->lock < 0)
        return false;
    /* Where there are no locks, nobody can take this one either, and the stage is left alone. */
    flock(stage->lock, LOCK_EX);
    struct utsname machine = this_machine();
    return write(stage->lock, machine.nodename, strlen(machine.nodename)) >= 0 &&
           mkdir(stage->incoming, 0777) == 0 && mkdir(stage->outgoing, 0777) == 0;
}

static void remove_files_in(int stage, const char *name)
{
    int folder = openat(stage, name, FOLDER_FLAGS);
    DIR *listing = folder >= 0 ? fdopendir(folder) : NULL;
    if (listing) {
        for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
            unlinkat(folder, entry->d_name, 0);
        closedir(listing);
    } else if (folder >= 0) {
        close(folder);
    }
}

static bool remove_folder(int stage, const char *name)
{
    return unlinkat(stage, name, AT_REMOVEDIR) == 0 || faccessat(stage, name, F_OK, 0) != 0;
}

/* The owner's file goes last, so that a removal which is cut short can be taken up again. */
static void remove_stage(int parent, const char *name, int lock, bool keeps_outgoing)
{
    int stage = openat(parent, name, FOLDER_FLAGS);
    bool is_bare = false;
    if (stage >= 0) {
        remove_files_in(stage, incoming_name);
        if (!keeps_outgoing)
            remove_files_in(stage, outgoing_name);
        is_bare = remove_folder(stage, incoming_name) && remove_folder(stage, outgoing_name);
    }
    /* NFS keeps an open file under another name, which would keep the folder too. */
    if (lock >= 0)
        close(lock);
    if (is_bare)
        unlinkat(stage, owner_name, 0);
    if (stage >= 0)
        close(stage);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void stage_remove(const struct stage *stage)
{
    if (stage->path)
        remove_stage(AT_FDCWD, stage->path, stage->lock, stage->keeps_outgoing);
}

static bool is_abandoned(int lock)
{
    struct utsname machine = this_machine();
    char owner[sizeof machine.nodename] = "";
    struct stat status;
    if (fstat(lock, &status) != 0 || !S_ISREG(status.st_mode) ||
        read(lock, owner, sizeof owner - 1) < 0)
        return false;
    return ((*owner && strcmp(owner, machine.nodename) == 0) ||
            difftime(time(NULL), status.st_mtime) > FOREIGN_STALE_AFTER_S) &&
           flock(lock, LOCK_EX | LOCK_NB) == 0;
}

static void remove_if_stale(int parent, const char *name, bool keeps_outgoing)
{
    int stage = openat(parent, name, FOLDER_FLAGS);
    if (stage < 0)
        return;
    int lock = openat(stage, owner_name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close(stage);
    if (lock >= 0 && is_abandoned(lock))
        remove_stage(parent, name, lock, keeps_outgoing);
    else if (lock >= 0)
        close(lock);
}

void stages_remove_stale(const char *parent, bool are_results_replaced)
{
    DIR *listing = opendir(parent);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (fnmatch(STAGE_PREFIX "??????", entry->d_name, 0) == 0)
            remove_if_stale(dirfd(listing), entry->d_name, !are_results_replaced);
    closedir(listing);
}
