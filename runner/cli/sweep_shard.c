#include "runner/cli/sweep_shard.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "runner/cli/workers.h"
#include "runner/scenario/quantity.h"

/* MPI comes first: inside a Slurm job, its ranks inherit the variables of whatever began them. */
static const struct launcher {
    const char *rank, *size, *local_size;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"PMIX_RANK", "PMIX_SIZE", "PMIX_LOCAL_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"},
};

static bool parse_number(const char *text, uint64_t *number)
{
    return quantity_parse(text, DIMENSION_NONE, number) && *number <= UINT32_MAX;
}

/* A variable that is not set leaves the number as it is. */
static bool read_variable(const char *name, uint64_t *number, struct error *error)
{
    const char *text = getenv(name);
    return !text || parse_number(text, number) ||
           error_input(error, "%s is %s, which is no whole number; use --shard K/N", name,
                       json_quote(text).text);
}

/* Slurm writes such counts as in "4(x2),3". Gives 0 if there is none. */
static uint64_t leading_number(const char *name)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : 0;
}

/* Makes each shard so far into `count` of them. */
static bool subdivide(struct shard *shard, uint64_t index, uint64_t count, const char *variable,
                      struct error *error)
{
    if (index >= count)
        return error_input(error,
                           "%s makes this part %" PRIu64 " of %" PRIu64
                           ", but parts count from 0; use --shard K/N",
                           variable, index, count);
    shard->index = shard->index * count + index;
    shard->count *= count;
    shard->is_launched = true;
    return true;
}

static bool read_array(struct shard *shard, struct error *error)
{
    static const char id_name[] = "SLURM_ARRAY_TASK_ID";
    uint64_t id = 0, first = 0, step = 1, count = 0;
    if (!getenv(id_name))
        return true;
    if (!read_variable(id_name, &id, error) ||
        !read_variable("SLURM_ARRAY_TASK_MIN", &first, error) ||
        !read_variable("SLURM_ARRAY_TASK_STEP", &step, error) ||
        !read_variable("SLURM_ARRAY_TASK_COUNT", &count, error))
        return false;
    uint64_t last = first + (max_u64(count, 1) - 1) * step;
    if (!read_variable("SLURM_ARRAY_TASK_MAX", &last, error))
        return false;
    if (!count && !getenv("SLURM_ARRAY_TASK_MAX"))
        return error_input(error, "%s is set without SLURM_ARRAY_TASK_COUNT; use --shard K/N",
                           id_name);
    if (count > 1 && last > first && !getenv("SLURM_ARRAY_TASK_STEP"))
        step = (last - first) / (count - 1);
    if (!step || id < first || last < first || (id - first) % step ||
        (count && last - first != (count - 1) * step))
        return error_input(error, "the tasks of this Slurm array are not evenly spaced; submit a "
                                  "range such as --array=0-15, or use --shard K/N");
    return subdivide(shard, (id - first) / step, (last - first) / step + 1, id_name, error);
}

static bool read_rank(struct shard *shard, struct error *error)
{
    /* A batch script is told of all its job's tasks, but is one process until it calls srun. */
    const char *environment = getenv("ENVIRONMENT");
    bool is_script = environment && strcmp(environment, "BATCH") == 0;
    const struct launcher *sizeless = NULL;
    for (const struct launcher *at = launchers; at < launchers + COUNT_OF(launchers); at++) {
        if (!getenv(at->rank))
            continue;
        if (!getenv(at->size) || (is_script && strcmp(at->size, "SLURM_NTASKS") == 0)) {
            if (!sizeless && strcmp(at->rank, "SLURM_PROCID") != 0)
                sizeless = at;
            continue;
        }
        uint64_t rank = 0, size = 0;
        uint64_t neighbours = max_u64(leading_number(at->local_size), 1);
        uint64_t share = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) / neighbours;
        shard->cores = min_u64(shard->cores, max_u64(share, 1));
        return read_variable(at->rank, &rank, error) && read_variable(at->size, &size, error) &&
               subdivide(shard, rank, size, at->rank, error);
    }
    return !sizeless || error_input(error, "%s is set without %s; set that to the number of ranks",
                                    sizeless->rank, sizeless->size);
}

static bool read_environment(struct shard *shard, struct error *error)
{
    uint64_t granted = leading_number("SLURM_CPUS_PER_TASK");
    if (granted)
        shard->cores = min_u64(shard->cores, granted);
    if (!read_array(shard, error) || !read_rank(shard, error))
        return false;
    return shard->is_launched ||
           error_input(error, "found no rank in the environment; start it with mpirun or srun or "
                              "in a Slurm array, or use --shard K/N");
}

bool shard_read(struct shard *shard, const char *text, struct error *error)
{
    *shard = (struct shard){.count = 1, .cores = workers_usual_count()};
    if (!text)
        return true;
    if (strcasecmp(text, "auto") == 0)
        return read_environment(shard, error) || error_at(error, "--shard auto");
    const char *slash = strchr(text, '/');
    struct json_text index;
    snprintf(index.text, sizeof index.text, "%.*s", (int)strcspn(text, "/"), text);
    if (slash && parse_number(index.text, &shard->index) &&
        parse_number(slash + 1, &shard->count) && shard->index < shard->count)
        return true;
    return error_input(error, "--shard: got %s; use auto, or K/N with K from 0 to N - 1",
                       json_quote(text).text);
}
