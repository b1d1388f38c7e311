/* explore.json, and the replays beside it. */
#include <string.h>

#include "runner/report/exploration.h"
#include "runner/report/page/page.h"
#include "runner/report/result_folder.h"
#include "runner/scenario/json_write.h"
#include "runner/scenario/replay.h"

const char failing_file_name[] = "failing.json";
static const char summary_file_name[] = "explore.json";

static void add_counts(cJSON *object, const struct exploration *found, struct arena *arena)
{
    json_append(object, "runs", json_integer(arena, found->runs));
    json_append(object, "failures", json_integer(arena, found->failures));
    json_append(object, "inconclusive", json_integer(arena, found->verdicts[VERDICT_TIME_LIMIT]));
    json_append(object, "differing_runs", json_integer(arena, found->differing_runs));
    cJSON *verdicts = json_new(arena, cJSON_Object);
    for (enum verdict verdict = 0; verdict < (enum verdict)VERDICT_COUNT; verdict++)
        json_append(verdicts, verdict_name(verdict), json_integer(arena, found->verdicts[verdict]));
    json_append(object, "verdicts", verdicts);
}

static cJSON *failing_entry(const struct explored_case *explored, struct arena *arena)
{
    const struct symptom *symptom = &explored->found.groups->simplest[0].symptom;
    const struct scenario *scenario = explored->explorer.scenario;
    cJSON *entry = json_new(arena, cJSON_Object);
    json_append(entry, "file", json_string(arena, explored->file_name));
    json_append(entry, "verdict", json_string(arena, verdict_name(symptom->verdict)));
    json_append(entry, "code", json_string(arena, symptom->code));
    json_append(entry, "run", json_integer(arena, explored->shrinking.run));
    json_append(entry, "choices", replay_choices(&scenario->choices, arena));
    json_append(entry, "shrinking_runs", json_integer(arena, explored->shrinking.trials));
    return entry;
}

static cJSON *case_entry(const struct exploration_report *report, size_t index, struct arena *arena)
{
    const struct explored_case *explored = &report->cases[index];
    cJSON *entry = json_new(arena, cJSON_Object);
    cJSON *set = json_new(arena, cJSON_Object);
    for (size_t i = 0; i < report->grid.axis_count; i++)
        json_append(set, report->grid.axes[i].path,
                    json_string(arena, vary_value(&report->grid.axes[i], index)));
    json_append(entry, "set", set);
    json_append(entry, "seed", json_integer(arena, explored->explorer.given_seed));
    add_counts(entry, &explored->found, arena);
    if (explored->file_name)
        json_append(entry, "failing", failing_entry(explored, arena));
    return entry;
}

cJSON *exploration_summary(const struct exploration_report *report, struct arena *arena)
{
    struct exploration total = {0};
    cJSON *cases = json_new(arena, cJSON_Array);
    for (size_t i = 0; i < report->grid.combination_count; i++) {
        const struct exploration *found = &report->cases[i].found;
        total.runs += found->runs;
        total.failures += found->failures;
        total.differing_runs += found->differing_runs;
        for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
            total.verdicts[verdict] += found->verdicts[verdict];
        json_append(cases, NULL, case_entry(report, i, arena));
    }
    cJSON *summary = json_new(arena, cJSON_Object);
    add_counts(summary, &total, arena);
    json_append(summary, "cases", cases);
    return arena->failed ? NULL : summary;
}

bool exploration_check_folder(const char *path, bool has_page, struct error *error)
{
    const char *const names[] = {failing_file_name, summary_file_name, PAGE_FILE_NAME};
    struct result_folder *folder =
        result_folder_begin(path, names, COUNT_OF(names) - !has_page, error);
    bool is_usable = folder != NULL;
    result_folder_free(folder);
    return is_usable;
}

struct file_list {
    const char **names;
    struct content {
        const cJSON *json;                   /* or else */
        const struct attachment *attachment; /* or else */
        const char *text;
    } * contents;
    size_t count;
};

static void list_file(struct file_list *files, const char *name, struct content content)
{
    files->names[files->count] = name;
    files->contents[files->count++] = content;
}

static void list_replay(struct file_list *files, const struct exploration_report *report,
                        size_t index, struct arena *arena)
{
    const struct explored_case *explored = &report->cases[index];
    const struct scenario *scenario = explored->explorer.scenario;
    const struct attachment *attachment = scenario_attachments(scenario);
    const char *names[ATTACHED_COUNT] = {0};
    for (size_t i = 0; i < ATTACHED_COUNT; i++, attachment++) {
        if (!attachment->name)
            continue;
        /* Combinations can differ in their files. */
        names[i] = explored == report->first_failing
                       ? attachment->name
                       : arena_format(arena, "failing-%zu-%s", index + 1, attachment->name);
        list_file(files, names[i], (struct content){.attachment = attachment});
    }
    list_file(files, explored->file_name,
              (struct content){.json = replay_document(scenario, names, arena)});
}

static bool write_file(struct result_folder *folder, const char *name, struct content content,
                       struct error *error)
{
    struct result_file file;
    if (!result_file_open(folder, name, &file, error))
        return false;
    if (content.attachment)
        result_file_write(&file, content.attachment->bytes, content.attachment->size);
    else if (content.text)
        result_file_write(&file, content.text, strlen(content.text));
    else
        json_write(file.stream, content.json);
    return result_file_close(folder, &file, error);
}

bool exploration_save(const struct exploration_report *report, const cJSON *summary,
                      struct arena *arena, struct error *error)
{
    size_t most = (1 + ATTACHED_COUNT) * report->grid.combination_count + 2;
    struct file_list files = {arena_alloc(arena, most, sizeof *files.names),
                              arena_alloc(arena, most, sizeof *files.contents), 0};
    for (size_t i = 0; !arena->failed && i < report->grid.combination_count; i++)
        if (report->cases[i].file_name)
            list_replay(&files, report, i, arena);
    if (arena->failed)
        return error_out_of_memory(error);
    if (report->page)
        list_file(&files, PAGE_FILE_NAME, (struct content){.text = report->page});
    list_file(&files, summary_file_name, (struct content){.json = summary});
    struct result_folder *folder =
        result_folder_begin(report->folder, files.names, files.count, error);
    bool ok = folder != NULL;
    for (size_t i = 0; ok && i < files.count; i++)
        ok = write_file(folder, files.names[i], files.contents[i], error);
    ok = ok && result_folder_commit(folder, error);
    result_folder_free(folder);
    return ok;
}
