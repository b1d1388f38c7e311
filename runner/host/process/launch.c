/* Sets up a run's mapping, pipes and keeper, and takes them down. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/host/process/cycle_trap.h"
#include "runner/host/process/launch_internal.h"
#include "runner/host/process/real_process.h"
#include "runner/simgrid/loader.h"

#define LIBRARY_NAME "libibtwin_preload.so"

enum {
    PIPE_BYTES = 1 << 18,
    READ_BYTES = 1 << 14,
    /* A pipe holds at least a page, and is never full before this. */
    HELD_ERROR_BYTES = 2048,
};

static bool find_library(char path[PATH_MAX], struct error *error)
{
#ifdef __x86_64__
    return loader_find(LIBRARY_NAME, path) ||
           error_machine(error,
                         "cannot find " LIBRARY_NAME ", which stands in for libibverbs; keep "
                         "it beside ibtwin, or install ibtwin again");
#else
    *path = '\0';
    return error_input(error, "exec works only on x86-64; on this machine, write the program as "
                              "steps of a scenario, or against the C API");
#endif
}

bool launch_is_possible(struct error *error)
{
    char path[PATH_MAX];
    return find_library(path, error);
}

/* Programs may close every descriptor before execve(), so they reach ours by name. */
static const char *path_of_fd(struct launch *launch, int fd)
{
    return arena_format(&launch->arena, "/proc/%d/fd/%d", getpid(), fd);
}

/* It is sealed, since we would crash if a program made it shorter. */
static bool create_mapping(struct launch *launch)
{
    int fd = launch->mapping_fd = memfd_create("ibtwin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof *launch->mapping) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    void *mapped = mmap(NULL, sizeof *launch->mapping, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return false;
    launch->mapping = mapped;
    launch->mapping->version = MAPPING_VERSION;
    launch->mapping->simulator_pid = getpid();
    return true;
}

/* The host's name and the program's, and a number from the second such pair on. */
static const char *name_command(struct launch *launch, uint32_t index)
{
    const struct command_line *line = launch->commands[index].line;
    const char *program = basename(line->words[0]);
    uint32_t number = 1;
    for (uint32_t i = 0; i < index; i++) {
        const struct command_line *other = launch->commands[i].line;
        number += other->host == line->host && strcmp(basename(other->words[0]), program) == 0;
    }
    return number == 1 ? arena_format(&launch->arena, "%s:%s", line->host_name, program)
                       : arena_format(&launch->arena, "%s:%s#%u", line->host_name, program, number);
}

static bool prepare_command(struct launch *launch, const struct command_line *line,
                            const char *library)
{
    uint32_t index = launch->count++;
    struct launched *command = &launch->commands[index];
    struct keeper_job *job = &launch->jobs[index];
    *command = (struct launched){launch, line, index, .outputs = {-1, -1}};
    *job = (struct keeper_job){line->path, line->words, .outputs = {-1, -1}};
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        command->outputs[i] = ends[0];
        job->outputs[i] = ends[1];
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
        fchmod(ends[0], S_IRUSR | S_IWUSR | OUTPUT_PIPE_MARK);
    }
    const char *mapping_path = path_of_fd(launch, launch->mapping_fd);
    if (mapping_path)
        job->environment = command_line_environment(line, library, mapping_path, &launch->arena);
    launch->programs[index] = (struct program_spec){.name = name_command(launch, index),
                                                    .host = line->host,
                                                    .allow_errors = true,
                                                    .function = launched_run,
                                                    .argument = command};
    return !launch->arena.failed;
}

static bool prepare(struct launch *launch, const struct command_line *lines, uint32_t count,
                    const char *library)
{
    launch->commands = arena_alloc(&launch->arena, count, sizeof *launch->commands);
    launch->programs = arena_alloc(&launch->arena, count, sizeof *launch->programs);
    launch->jobs = arena_alloc(&launch->arena, count, sizeof *launch->jobs);
    launch->library_fd = open(library, O_RDONLY | O_CLOEXEC);
    /* LD_PRELOAD has no way to quote its separators. */
    if (strpbrk(library, " :"))
        library = path_of_fd(launch, launch->library_fd);
    if (launch->arena.failed || launch->library_fd < 0 || !create_mapping(launch))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!prepare_command(launch, &lines[i], library))
            return false;
    core_claim(launch->library_fd);
    return keeper_start(&launch->keeper, launch->jobs, count, launch->mapping);
}

static void launch_free(struct launch *launch);

static struct launch *launch_create(const struct command_line *lines, uint32_t count,
                                    struct error *error)
{
    char library[PATH_MAX];
    if (!find_library(library, error))
        return NULL;
    struct launch *launch = calloc(1, sizeof *launch);
    if (!launch) {
        error_out_of_memory(error);
        return NULL;
    }
    launch->mapping_fd = launch->library_fd = -1;
    file_limit_raise();
    if (prepare(launch, lines, count, library))
        return launch;
    if (launch->arena.failed)
        error_out_of_memory(error);
    else
        error_machine(error,
                      "cannot set up the processes: %s; give fewer commands, or raise the "
                      "limits that ulimit -a shows",
                      strerror(errno));
    launch_free(launch);
    return NULL;
}

static const struct program_spec *launch_programs(const struct launch *launch)
{
    return launch->programs;
}

static bool launch_join(struct launch *launch, struct cluster *cluster)
{
    struct software_results *results = &cluster->results;
    results->processes =
        arena_alloc(&cluster->kernel->arena, launch->count, sizeof *results->processes);
    if (!results->processes)
        return false;
    results->process_count = launch->count;
    launch->cluster = cluster;
    cluster->launcher = &process_launcher;
    cluster->launch = launch;
    for (uint32_t i = 0; i < launch->count; i++) {
        struct launched *command = &launch->commands[i];
        command->program = cluster->programs[results->program_count - launch->count + i];
        command->result = &results->processes[i];
        *command->result = (struct process_result){.name = launch->programs[i].name,
                                                   .command = command->line->text,
                                                   .host = command->line->host,
                                                   .start_ps = TIME_NEVER};
    }
    return true;
}

static void keep_tail(struct output_tail *tail, const char *bytes, size_t count)
{
    size_t added = min_u64(count, sizeof tail->bytes);
    size_t kept = min_u64(tail->count, sizeof tail->bytes - added);
    tail->is_cut |= added < count || kept < tail->count;
    memmove(tail->bytes, tail->bytes + tail->count - kept, kept);
    memcpy(tail->bytes + kept, bytes + count - added, added);
    tail->count = kept + added;
}

static void pass_on(const struct launched *command, bool is_error, const char *bytes, size_t count)
{
    const struct trace_hooks *hooks = command->launch->cluster->hooks;
    keep_tail(&command->result->tails[is_error], bytes, count);
    if (hooks->output)
        hooks->output(hooks->context, &(struct output_record){command->index, command->line->host,
                                                              is_error, bytes, count});
}

void launched_drain(const struct launched *command, bool is_mid_turn)
{
    struct pollfd pipes[] = {{command->outputs[0], POLLIN, 0}, {command->outputs[1], POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(pipes, COUNT_OF(pipes), 0)) <= 0)
        return;
    for (size_t i = 0; i < COUNT_OF(pipes); i++) {
        /* No more than is there now, since a writer may never stop. */
        int left = 0;
        if (ioctl(pipes[i].fd, FIONREAD, &left) != 0 ||
            (i && is_mid_turn && left < HELD_ERROR_BYTES))
            continue;
        char bytes[READ_BYTES];
        for (ssize_t count; left > 0 && (count = read(pipes[i].fd, bytes, sizeof bytes)) > 0;
             left -= (int)count)
            pass_on(command, i, bytes, (size_t)count);
    }
}

void launched_flush(const struct launched *command)
{
    launched_drain(command, false);
    pass_on(command, false, "", 0);
    pass_on(command, true, "", 0);
}

static bool launch_finish(struct launch *launch, struct error *error)
{
    keeper_stop(&launch->keeper);
    core_release();
    cycle_trap_remove();
    for (uint32_t i = 0; i < launch->count; i++)
        launched_flush(&launch->commands[i]);
    if (launch->failure.kind == ERROR_NONE)
        return true;
    *error = launch->failure;
    return false;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static void launch_free(struct launch *launch)
{
    keeper_stop(&launch->keeper);
    core_release();
    cycle_trap_remove();
    for (uint32_t i = 0; i < 2 * launch->count; i++) {
        close_if_open(launch->commands[i / 2].outputs[i % 2]);
        close_if_open(launch->jobs[i / 2].outputs[i % 2]);
    }
    if (launch->mapping)
        munmap(launch->mapping, sizeof *launch->mapping);
    close_if_open(launch->mapping_fd);
    close_if_open(launch->library_fd);
    arena_free(&launch->arena);
    free(launch);
}

static const char *call_of(const struct process_thread *thread)
{
    return thread->call;
}

static const char *awaited_by(const struct process_thread *thread)
{
    return thread->awaited ? thread->awaited : "its turn";
}

const struct launcher process_launcher = {.create = launch_create,
                                          .programs = launch_programs,
                                          .join = launch_join,
                                          .kill_host = launch_kill_host,
                                          .call_of = call_of,
                                          .awaited_by = awaited_by,
                                          .finish = launch_finish,
                                          .release = launch_free};
