/*
 * fail_each SCENARIO [--replace] [--sample]: runs the scenario through the C API once for each
 * allocation, and fails that one. The outcome must be IBTWIN_EMACHINE with the files as they were,
 * or the unharmed results; never a crash, a leak or a printed word.
 *
 * The first allocation from each call stack is also tried as the start of a lasting shortage.
 * --sample tries only those, and --replace writes over earlier results.
 */
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/arena.h"
#include "tests/memory/allocator.h"
#include "tests/memory/session.h"

enum {
    MAX_ALLOCATIONS = 1 << 17,
    MAX_FRAMES = 14,
    MAX_FAULTS = 40,
    TRIAL_LIMIT_SECONDS = 20,
    SEED = 1,
    EARLIER_SEED = 2,
};

/* Trials run in a child, so that one crash does not hide the next. This is shared with it. */
struct progress {
    uint32_t trial; /* twice the allocation, and one more for a lasting shortage */
    uint32_t refusals, recoveries;
    void *frames[MAX_FRAMES]; /* of the first allocation that the trial failed */
    int frame_count;
};

struct campaign {
    const char *path;
    bool replaces, samples;
    struct outcome sound;
    uint64_t files_before, files_after;
    uint32_t allocation_count;
    uint64_t stacks[MAX_ALLOCATIONS];
    struct progress *progress;
    FILE *printed; /* the child's standard output and error */
};

static void require(bool holds, const char *fault, const char *detail)
{
    if (holds)
        return;
    fprintf(stderr, "%s %s\n", fault, detail);
    _exit(EXIT_FAILURE);
}

static bool note_stack(void *context, uint32_t nth)
{
    struct campaign *campaign = context;
    void *frames[MAX_FRAMES];
    size_t bytes = (size_t)backtrace(frames, MAX_FRAMES) * sizeof *frames;
    require(nth < MAX_ALLOCATIONS, "too many allocations in", campaign->path);
    campaign->stacks[nth] = digest_more(0, frames, bytes);
    campaign->allocation_count = nth + 1;
    return false;
}

static bool is_first_from_its_stack(const struct campaign *campaign, uint32_t nth)
{
    for (uint32_t i = nth; i > 0; i--)
        if (campaign->stacks[i - 1] == campaign->stacks[nth])
            return false;
    return true;
}

static bool is_doomed(void *context, uint32_t nth)
{
    struct progress *progress = context;
    if (nth != progress->trial / 2)
        return nth > progress->trial / 2 && progress->trial % 2;
    progress->frame_count = backtrace(progress->frames, MAX_FRAMES);
    return true;
}

static void restore_files(const struct campaign *campaign)
{
    session_remove_files();
    if (campaign->replaces)
        require(!session_run(campaign->path, EARLIER_SEED).status, "cannot run", campaign->path);
}

static void run_trial(const struct campaign *campaign)
{
    struct progress *progress = campaign->progress;
    progress->frame_count = 0;
    alarm(TRIAL_LIMIT_SECONDS);
    allocator_begin((struct allocator_plan){is_doomed, progress});
    struct outcome outcome = session_run(campaign->path, SEED);
    require(allocator_end() == 0, "a leak, with the error:", outcome.error);
    require(progress->frame_count > 0, "the run did not repeat its allocations", "");
    if (outcome.status)
        require(outcome.status == IBTWIN_EMACHINE && strstr(outcome.error, "memory"),
                "the wrong error:", outcome.error);
    else
        require(outcome.has_passed && outcome.results_digest == campaign->sound.results_digest,
                "other results", "");
    require(session_digest_files() ==
                (outcome.has_run ? campaign->files_after : campaign->files_before),
            outcome.has_run ? "other files" : "changed files, with the error:", outcome.error);
    require(fflush(stdout) == 0 && lseek(STDOUT_FILENO, 0, SEEK_END) == 0, "that was printed", "");
    *(outcome.status ? &progress->refusals : &progress->recoveries) += 1;
    if (outcome.has_run)
        restore_files(campaign);
}

static _Noreturn void run_trials(const struct campaign *campaign)
{
    dup2(fileno(campaign->printed), STDOUT_FILENO);
    dup2(fileno(campaign->printed), STDERR_FILENO);
    restore_files(campaign);
    for (uint32_t *trial = &campaign->progress->trial; *trial < 2 * campaign->allocation_count;
         ++*trial)
        if ((*trial % 2 == 0 && !campaign->samples) ||
            is_first_from_its_stack(campaign, *trial / 2))
            run_trial(campaign);
    _exit(EXIT_SUCCESS);
}

static void report_fault(const struct campaign *campaign, int status)
{
    const struct progress *progress = campaign->progress;
    printf("FAULT after failing allocation %u%s: signal %d\n", progress->trial / 2,
           progress->trial % 2 ? " and all later ones" : "",
           WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    rewind(campaign->printed);
    for (int byte; (byte = getc(campaign->printed)) != EOF;)
        putchar(byte);
    fflush(stdout);
    backtrace_symbols_fd(progress->frames, progress->frame_count, STDOUT_FILENO);
}

/* False if a trial went wrong. */
static bool go_on_in_child(struct campaign *campaign)
{
    campaign->printed = tmpfile();
    pid_t child = campaign->printed ? fork() : -1;
    if (child == 0)
        run_trials(campaign);
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child, "cannot start a child", "");
    if (status)
        report_fault(campaign, status);
    fclose(campaign->printed);
    return status == 0;
}

static void check_that_arenas_share_no_blocks(void)
{
    struct arena arena = {0};
    allocator_begin((struct allocator_plan){is_doomed, &(struct progress){.trial = 2}});
    bool fails_second = arena_alloc(&arena, 1, 1) && !arena_alloc(&arena, 1, 1);
    arena_free(&arena);
    require(allocator_end() == 0 && fails_second, "an arena's allocations cannot fail singly", "");
}

/* The first run loads SimGrid and whatever else lasts, so it is the second that counts. */
static void take_references(struct campaign *campaign)
{
    campaign->sound = session_run(campaign->path, SEED);
    require(campaign->sound.has_passed, "the scenario does not pass:", campaign->sound.error);
    campaign->files_after = session_digest_files();
    restore_files(campaign);
    campaign->files_before = session_digest_files();
    allocator_begin((struct allocator_plan){note_stack, campaign});
    session_run(campaign->path, SEED);
    require(allocator_end() == 0, "a leak without any failure", "");
}

int main(int count, char **words)
{
    static struct campaign campaign;
    require(count > 1 && *words[1] == '/', "give a scenario's absolute path", "");
    campaign.path = words[1];
    for (int i = 2; i < count; i++) {
        campaign.replaces |= strcmp(words[i], "--replace") == 0;
        campaign.samples |= strcmp(words[i], "--sample") == 0;
    }
    struct progress *progress = campaign.progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char folder[] = "fail-each-XXXXXX";
    require(progress != MAP_FAILED && mkdtemp(folder) && chdir(folder) == 0, "cannot make", folder);
    check_that_arenas_share_no_blocks();
    take_references(&campaign);
    uint32_t faults = 0;
    for (; faults < MAX_FAULTS && !go_on_in_child(&campaign); faults++)
        progress->trial = (progress->trial | 1) + 1;
    session_remove_files();
    require(chdir("..") == 0 && rmdir(folder) == 0, "cannot remove", folder);
    printf("%u allocations: %u trials ended for want of memory, %u unharmed, %u in a fault\n",
           campaign.allocation_count, progress->refusals, progress->recoveries, faults);
    return faults || !progress->refusals ? EXIT_FAILURE : EXIT_SUCCESS;
}
