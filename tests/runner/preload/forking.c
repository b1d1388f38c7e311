/* Children, and the programs that they run. */
#include <fcntl.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/runner/preload/cases.h"

static volatile sig_atomic_t taken;

static void take(int number)
{
    (void)number;
    taken++;
}

static void waits(void)
{
    pid_t parent = getpid();
    on_signal(SIGCHLD, take, 0);
    pid_t child = fork();
    if (!child) {
        sleep_ms(30);
        _exit(getppid() == parent && getpid() == parent + 1 ? 7 : 1);
    }
    int status;
    MUST(child == parent + 1 && waitpid(child, &status, WNOHANG) == 0);
    MUST(wait(&status) == child && WEXITSTATUS(status) == 7 && now_ms() == 30 && taken == 1);
    MUST(wait(&status) == -1 && errno == ECHILD);
}

static void kills(void)
{
    for (int number = SIGKILL; number <= SIGTERM; number += SIGTERM - SIGKILL) {
        pid_t child = fork();
        if (!child)
            _exit(pause());
        sleep_ms(4);
        int status = 0;
        MUST(kill(child, number) == 0 && waitpid(child, &status, 0) == child);
        MUST(WIFSIGNALED(status) && WTERMSIG(status) == number);
        MUST(kill(child, 0) == -1 && errno == ESRCH);
    }
    MUST(now_ms() == 8);
}

static void watches_for_ends(void)
{
    pid_t child = fork();
    if (!child)
        _exit(usleep(2000));
    on_signal(SIGCHLD, SIG_IGN, 0);
    while (kill(child, 0) == 0)
        continue;
    MUST(now_ms() == 2);

    int ends[2];
    MUST(pipe(ends) == 0);
    if (!fork()) {
        pid_t parent = getpid();
        if (fork())
            _exit(usleep(3000));
        while (getppid() == parent)
            continue;
        _exit(write(ends[1], "!", 1) != 1);
    }
    MUST(read(ends[0], &(char){0}, 1) == 1 && now_ms() == 5);
}

static void shares_memory(void)
{
    struct {
        sem_t semaphore;
        volatile bool flag;
    } *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(&shared->semaphore, true, 0);
    if (!fork()) {
        while (!shared->flag)
            continue;
        sleep_ms(2);
        sem_post(&shared->semaphore);
        _exit(0);
    }
    sleep_ms(3);
    shared->flag = true;
    MUST(sem_wait(&shared->semaphore) == 0 && now_ms() == 5);
}

static void runs_programs(void)
{
    /* NOLINTBEGIN(cert-env33-c) */
    MUST(WEXITSTATUS(system("sleep 1 && exit 3")) == 3 && now_ms() == 1000);
    char line[32];
    FILE *stream = popen("sleep 1; env -i date +%s", "r");
    /* NOLINTEND(cert-env33-c) */
    MUST(stream && fgets(line, sizeof line, stream) && strcmp(line, "1704067202\n") == 0);
    MUST(pclose(stream) == 0);

    pid_t child;
    char name[] = "hostname", *words[] = {name, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "name", O_CREAT | O_WRONLY, 0600);
    MUST(posix_spawn(&child, "/missing", NULL, NULL, words, environ) == ENOENT);
    MUST(posix_spawnp(&child, name, &actions, NULL, words, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    MUST(wait(NULL) == child && read(open("name", O_RDONLY), line, sizeof line) == 3);
    MUST(strncmp(line, "h0\n", 3) == 0);
}

MAIN_OF_CASES(CASE(waits), CASE(kills), CASE(watches_for_ends), CASE(shares_memory),
              CASE(runs_programs))
