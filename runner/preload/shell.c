/* system() and popen(), whose shells are simulated children. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/preload/system.h"

__attribute__((noreturn)) static void become_shell(const char *command)
{
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(127);
}

static int status_of(pid_t child)
{
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

STAND_IN int system(const char *command)
{
    UNLESS_SIMULATED(system, command);
    if (!command)
        return 1;
    /* Or a handler might reap the shell first. */
    sigset_t child_ends, mask;
    sigemptyset(&child_ends);
    sigaddset(&child_ends, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ends, &mask);
    pid_t child = _Fork();
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &mask, NULL);
        become_shell(command);
    }
    int status = child < 0 ? -1 : status_of(child);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return status;
}

static struct piped_shell {
    struct piped_shell *next;
    FILE *stream;
    int fd;
    pid_t pid;
} * shells;

STAND_IN FILE *popen(const char *command, const char *mode)
{
    UNLESS_SIMULATED(popen, command, mode);
    if (mode[0] != 'r' && mode[0] != 'w') {
        errno = EINVAL;
        return NULL;
    }
    int ends[2], theirs = mode[0] == 'r' ? STDOUT_FILENO : STDIN_FILENO;
    struct piped_shell *shell = malloc(sizeof *shell);
    if (!shell || pipe2(ends, O_CLOEXEC) != 0) {
        free(shell);
        return NULL;
    }
    shell->fd = ends[!theirs];
    shell->stream = fdopen(shell->fd, theirs ? "r" : "w");
    shell->pid = shell->stream ? _Fork() : -1;
    if (shell->pid == 0) {
        for (const struct piped_shell *other = shells; other; other = other->next)
            close(other->fd);
        dup2(ends[theirs], theirs);
        fcntl(theirs, F_SETFD, 0);
        become_shell(command);
    }
    close(ends[theirs]);
    if (shell->pid < 0) {
        shell->stream ? fclose(shell->stream) : close(shell->fd);
        free(shell);
        return NULL;
    }
    if (!strchr(mode, 'e'))
        fcntl(shell->fd, F_SETFD, 0);
    shell->next = shells;
    shells = shell;
    return shell->stream;
}

STAND_IN int pclose(FILE *stream)
{
    struct piped_shell **link = &shells;
    while (*link && (*link)->stream != stream)
        link = &(*link)->next;
    if (!*link)
        return REAL(pclose)(stream);
    struct piped_shell *shell = *link;
    pid_t child = shell->pid;
    *link = shell->next;
    free(shell);
    fclose(stream);
    return status_of(child);
}
