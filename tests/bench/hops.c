/* Packet hops for each CPU second, over whole `ibtwin run` processes: set-up and files included. */
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "model/base.h"

enum {
    REPEATS = 5
};

static const uint32_t radixes[] = {8, 16};

struct bench {
    char *program, *scenario, *folder;
};

static bool run_once(const struct bench *bench, uint32_t radix, struct rusage *usage)
{
    char set[32];
    char out[PATH_MAX];
    snprintf(set, sizeof set, "--set=params.radix=%" PRIu32, radix);
    snprintf(out, sizeof out, "--out=%s", bench->folder);
    char *words[] = {
        bench->program, (char[]){"run"}, bench->scenario, set, out, (char[]){"--quiet"}, NULL};
    char *environment[] = {NULL};
    pid_t child;
    int status;
    return posix_spawn(&child, bench->program, NULL, NULL, words, environment) == 0 &&
           wait4(child, &status, 0, usage) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == 0;
}

/* The number after a quoted key in the last run's summary, or 0. */
static uint64_t summary_count(const struct bench *bench, const char *key)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/summary.json", bench->folder);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    char text[8192];
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static int compare_doubles(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static bool measure(const struct bench *bench, uint32_t radix)
{
    double cpu_s[REPEATS];
    uint64_t peak_kib = 0;
    for (uint32_t i = 0; i < REPEATS; i++) {
        struct rusage usage;
        if (!run_once(bench, radix, &usage))
            return false;
        cpu_s[i] = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        peak_kib = max_u64(peak_kib, (uint64_t)usage.ru_maxrss);
    }
    qsort(cpu_s, REPEATS, sizeof *cpu_s, compare_doubles);
    double median_s = cpu_s[REPEATS / 2];
    uint64_t hops = summary_count(bench, "\"hops\":");
    if (!hops)
        return false;
    printf("%6" PRIu64 " %10" PRIu64 " %8.3f %8.3f %8.3f %15.2f %9.1f\n",
           summary_count(bench, "\"hosts\":"), hops, median_s, cpu_s[0], cpu_s[REPEATS - 1],
           (double)hops / median_s / 1e6, (double)peak_kib / 1024);
    return fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("Usage: bench_hops IBTWIN SCENARIO RESULT_FOLDER\n", stderr);
        return EXIT_FAILURE;
    }
    struct bench bench = {argv[1], argv[2], argv[3]};
    printf("CPU time (user and system) of %d runs each\n", REPEATS);
    printf("%6s %10s %8s %8s %8s %15s %9s\n", "hosts", "hops", "median s", "least s", "most s",
           "million hops/s", "peak MiB");
    for (size_t i = 0; i < COUNT_OF(radixes); i++) {
        if (!measure(&bench, radixes[i])) {
            fprintf(stderr, "bench_hops: the run with radix %" PRIu32 " failed\n", radixes[i]);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
