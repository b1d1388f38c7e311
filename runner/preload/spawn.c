/* posix_spawn(), built on the stand-ins for fork and exec, which the C library's would pass by. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/preload/system.h"

enum {
    CANNOT_RUN_STATUS = 127
};

enum action_kind {
    ACTION_OPEN,
    ACTION_CLOSE,
    ACTION_CLOSE_FROM,
    ACTION_DUPLICATE,
    ACTION_ENTER_PATH,
    ACTION_ENTER_FD,
};

/* The C library's own layout is private. */
struct action {
    enum action_kind kind;
    int fd, other; /* the second is flags for opening */
    mode_t mode;
    char *path;
};

static struct action *list_of(const posix_spawn_file_actions_t *actions)
{
    return (struct action *)(void *)actions->__actions;
}

static int add(posix_spawn_file_actions_t *actions, struct action action, const char *path)
{
    if (action.fd < 0)
        return EBADF;
    struct action *list = realloc(list_of(actions), ((size_t)actions->__used + 1) * sizeof *list);
    if (!list)
        return ENOMEM;
    actions->__actions = (void *)list;
    if (path && !(action.path = strdup(path)))
        return ENOMEM;
    list[actions->__used++] = action;
    return 0;
}

STAND_IN int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t *actions)
{
    for (int i = 0; i < actions->__used; i++)
        free(list_of(actions)[i].path);
    free(list_of(actions));
    return 0;
}

STAND_IN int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t *restrict actions, int fd,
                                              const char *restrict path, int flags, mode_t mode)
{
    return add(actions, (struct action){ACTION_OPEN, fd, flags, mode, NULL}, path);
}

STAND_IN int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t *actions, int fd)
{
    return add(actions, (struct action){ACTION_CLOSE, .fd = fd}, NULL);
}

STAND_IN int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int from)
{
    return add(actions, (struct action){ACTION_CLOSE_FROM, .fd = from}, NULL);
}

STAND_IN int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *actions, int fd, int copy)
{
    return add(actions, (struct action){ACTION_DUPLICATE, .fd = fd, .other = copy}, NULL);
}

STAND_IN int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *restrict actions,
                                                  const char *restrict path)
{
    return add(actions, (struct action){.kind = ACTION_ENTER_PATH}, path);
}

STAND_IN int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int fd)
{
    return add(actions, (struct action){ACTION_ENTER_FD, .fd = fd}, NULL);
}

static bool open_as(const struct action *action)
{
    int fd = open(action->path, action->other, action->mode);
    return fd >= 0 && (fd == action->fd || (dup2(fd, action->fd) >= 0 && close(fd) == 0));
}

static bool perform(const struct action *action)
{
    switch (action->kind) {
    case ACTION_OPEN:
        return open_as(action);
    case ACTION_CLOSE:
        close(action->fd);
        return true;
    case ACTION_CLOSE_FROM:
        closefrom(action->fd);
        return true;
    case ACTION_DUPLICATE:
        return (action->fd == action->other ? fcntl(action->fd, F_SETFD, 0)
                                            : dup2(action->fd, action->other)) >= 0;
    case ACTION_ENTER_PATH:
        return chdir(action->path) == 0;
    default:
        return fchdir(action->fd) == 0;
    }
}

static bool prepare_child(const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes)
{
    int flags = attributes ? attributes->__flags : 0;
    for (int number = 1; flags & POSIX_SPAWN_SETSIGDEF && number < NSIG; number++)
        if (sigismember(&attributes->__sd, number) == 1)
            signal(number, SIG_DFL);
    if ((flags & POSIX_SPAWN_SETSID && setsid() < 0) ||
        (flags & POSIX_SPAWN_SETPGROUP && setpgid(0, attributes->__pgrp) != 0))
        return false;
    for (int i = 0; actions && i < actions->__used; i++)
        if (!perform(&list_of(actions)[i]))
            return false;
    return !(flags & POSIX_SPAWN_SETSIGMASK) ||
           sigprocmask(SIG_SETMASK, &attributes->__ss, NULL) == 0;
}

typedef int exec_function(const char *path, char *const words[], char *const environment[]);

static int spawn(exec_function *exec, pid_t *child, const char *path,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const words[], char *const environment[])
{
    /* The parent's next turn comes when the child has run its program, or has failed to. */
    struct outcome {
        uint32_t is_known;
        int error;
    } *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return errno;
    pid_t pid = _Fork();
    if (pid == 0) {
        bool is_ready = prepare_child(actions, attributes);
        outcome->is_known = true;
        if (is_ready)
            exec(path, words, environment);
        outcome->error = errno;
        _exit(CANNOT_RUN_STATUS);
    }
    int error = pid < 0 ? errno : 0;
    while (!error && await_word("posix_spawn", &outcome->is_known, false, SYSTEM_NEVER) == EINTR)
        continue;
    if (!error && (error = outcome->error))
        waitpid(pid, NULL, 0);
    munmap(outcome, sizeof *outcome);
    if (!error && child)
        *child = pid;
    return error;
}

STAND_IN int posix_spawn(pid_t *restrict child, const char *restrict path,
                         const posix_spawn_file_actions_t *restrict actions,
                         const posix_spawnattr_t *restrict attributes, char *const words[restrict],
                         char *const environment[restrict])
{
    return spawn(execve, child, path, actions, attributes, words, environment);
}

STAND_IN int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const words[],
                          char *const environment[])
{
    return spawn(execvpe, child, name, actions, attributes, words, environment);
}
