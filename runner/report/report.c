#include "runner/report/report.h"

#include <stdlib.h>

#include "runner/report/ladder.h"
#include "runner/report/output_files.h"
#include "runner/report/page/page.h"
#include "runner/report/pcap.h"
#include "runner/report/perfetto.h"
#include "runner/scenario/json_write.h"
#include "runner/scenario/scenario.h"

const char *const trace_kind_names[TRACE_KIND_COUNT] = {[TRACE_PACKETS] = "packets",
                                                        [TRACE_PCAP] = "pcap",
                                                        [TRACE_LADDER] = "ladder",
                                                        [TRACE_PERFETTO] = "perfetto"};

enum {
    TRACE_COMPLETIONS = TRACE_KIND_COUNT, /* which nobody has to ask for */
    TRACE_LADDER_TEXT,
    TRACE_FILE_COUNT,
};

/* The files that are open while the simulation runs. */
static const char *const trace_file_names[TRACE_FILE_COUNT] = {
    [TRACE_PACKETS] = "packets.csv",         [TRACE_PCAP] = "packets.pcap",
    [TRACE_LADDER] = "ladder.svg",           [TRACE_PERFETTO] = "trace.json",
    [TRACE_COMPLETIONS] = "completions.csv", [TRACE_LADDER_TEXT] = "ladder.txt",
};

static void write_scenario(struct result_file *file, const struct finished_run *run)
{
    json_write(file->stream, scenario_resolved(run->results->scenario));
}

static void write_summary(struct result_file *file, const struct finished_run *run)
{
    json_write(file->stream, run->summary);
}

/* The files that are written after it. The summary is last, since it marks a complete folder. */
static const struct final_file {
    const char *name;
    void (*write)(struct result_file *file, const struct finished_run *run);
} final_files[] = {
    {.name = "scenario.json", .write = write_scenario},
    {.name = "latency.csv", .write = write_latency_table},
    {.name = "throughput.csv", .write = write_throughput_table},
    {.name = "flows.csv", .write = write_flow_table},
    {.name = "ports.csv", .write = write_port_table},
    {.name = "summary.json", .write = write_summary},
};

struct report {
    const struct scenario *scenario;
    const char **names;
    struct result_folder *folder;
    uint32_t traces; /* a bit for each file that is wanted */
    bool has_page;
    struct result_file trace_files[TRACE_FILE_COUNT];
    struct output_files outputs;
    struct csv packets, completions;
    struct pcap pcap;
    struct ladder *ladder;
    struct perfetto *perfetto;
    bool ladder_listens, perfetto_listens;
    struct trace_hooks other_hooks;
    struct error *run_error;
};

static bool wants(const struct report *report, uint32_t trace)
{
    return report->traces >> trace & 1;
}

static bool begin_folder(struct report *report, const char *path, struct error *error)
{
    const struct attachment *attachments = scenario_attachments(report->scenario);
    report->names = calloc(ATTACHED_COUNT + TRACE_FILE_COUNT + 1 + COUNT_OF(final_files) +
                               report->outputs.count,
                           sizeof *report->names);
    if (!report->names)
        return error_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < ATTACHED_COUNT; i++)
        if (attachments[i].name)
            report->names[count++] = attachments[i].name;
    for (uint32_t i = 0; i < TRACE_FILE_COUNT; i++)
        if (wants(report, i))
            report->names[count++] = trace_file_names[i];
    for (size_t i = 0; i < report->outputs.count; i++)
        report->names[count++] = report->outputs.files[i].name;
    if (report->has_page)
        report->names[count++] = PAGE_FILE_NAME;
    for (size_t i = 0; i < COUNT_OF(final_files); i++)
        report->names[count++] = final_files[i].name;
    report->folder = result_folder_begin(path, report->names, count, error);
    return report->folder != NULL;
}

static bool open_traces(struct report *report, struct error *error)
{
    struct result_file *files = report->trace_files;
    for (uint32_t i = 0; i < TRACE_FILE_COUNT; i++)
        if (wants(report, i) &&
            !result_file_open(report->folder, trace_file_names[i], &files[i], error))
            return false;
    if (wants(report, TRACE_PACKETS))
        begin_packet_table(&report->packets, &files[TRACE_PACKETS]);
    if (wants(report, TRACE_PCAP))
        pcap_begin(&report->pcap, &files[TRACE_PCAP], report->scenario->is_roce);
    if (wants(report, TRACE_COMPLETIONS))
        begin_completion_table(&report->completions, &files[TRACE_COMPLETIONS]);
    return output_files_open(&report->outputs, report->folder, error);
}

struct report *report_begin(const struct scenario *scenario,
                            const struct software_results *software, const char *folder,
                            uint32_t traces, bool has_page, struct error *error)
{
    struct report *report = calloc(1, sizeof *report);
    if (!report) {
        error_out_of_memory(error);
        return NULL;
    }
    report->scenario = scenario;
    report->has_page = has_page;
    report->traces = traces | (uint32_t)(software->program_count > 0) << TRACE_COMPLETIONS;
    report->traces |= (uint32_t)wants(report, TRACE_LADDER) << TRACE_LADDER_TEXT;
    if (!output_files_name(&report->outputs, &scenario->topology, software))
        error_out_of_memory(error);
    else if (begin_folder(report, folder, error) && open_traces(report, error))
        return report;
    report_free(report);
    return NULL;
}

bool report_begin_pictures(struct report *report, const struct trace_limits *limits,
                           bool tries_ladder, struct error *error)
{
    report->ladder_listens = tries_ladder || wants(report, TRACE_LADDER);
    report->perfetto_listens = wants(report, TRACE_PERFETTO);
    if (report->ladder_listens)
        report->ladder =
            ladder_create(report->scenario, wants(report, TRACE_LADDER) ? limits : NULL);
    if (report->perfetto_listens)
        report->perfetto = perfetto_begin(report->trace_files[TRACE_PERFETTO].stream,
                                          &report->scenario->topology, limits);
    return ((report->ladder || !report->ladder_listens) &&
            (report->perfetto || !report->perfetto_listens)) ||
           error_out_of_memory(error);
}

bool report_end_pictures(struct report *report, struct finished_run *run, struct error *error)
{
    if ((report->ladder && !ladder_finish(report->ladder)) ||
        (report->perfetto && !perfetto_finish(report->perfetto, run->results)))
        return error_out_of_memory(error);
    if (wants(report, TRACE_LADDER)) {
        ladder_write_svg(report->ladder, report->trace_files[TRACE_LADDER].stream);
        ladder_write_text(report->ladder, report->trace_files[TRACE_LADDER_TEXT].stream);
    }
    run->ladder = report->ladder;
    return true;
}

static bool on_happening(void *context, const struct happening *happening)
{
    struct report *report = context;
    if (report->ladder_listens)
        report->ladder_listens = ladder_record(report->ladder, happening);
    if (report->perfetto_listens)
        report->perfetto_listens = perfetto_record(report->perfetto, happening);
    return report->ladder_listens || report->perfetto_listens;
}

static void on_packet(void *context, const struct packet_record *packet)
{
    struct report *report = context;
    if (wants(report, TRACE_PACKETS))
        write_packet_row(&report->packets, &report->scenario->topology, packet);
    if (wants(report, TRACE_PCAP))
        pcap_write(&report->pcap, packet->time_ps, packet->wire, packet->source_port);
    if (report->other_hooks.packet_sent)
        report->other_hooks.packet_sent(report->other_hooks.context, packet);
}

static void on_completion(void *context, const struct completion_record *completion)
{
    struct report *report = context;
    if (wants(report, TRACE_COMPLETIONS))
        write_completion_row(&report->completions, &report->scenario->topology, completion);
    if (report->other_hooks.completed)
        report->other_hooks.completed(report->other_hooks.context, completion);
}

static void on_output(void *context, const struct output_record *output)
{
    struct report *report = context;
    output_files_write(&report->outputs, output);
    if (report->other_hooks.output)
        report->other_hooks.output(report->other_hooks.context, output);
}

static bool on_progress(void *context, const struct progress_record *progress)
{
    const struct report *report = context;
    for (uint32_t i = 0; i < TRACE_FILE_COUNT; i++)
        if (wants(report, i) &&
            !result_file_check(report->folder, &report->trace_files[i], report->run_error))
            return false;
    return !report->other_hooks.progress ||
           report->other_hooks.progress(report->other_hooks.context, progress);
}

struct trace_hooks report_hooks(struct report *report, const struct trace_hooks *others,
                                struct error *error)
{
    if (others)
        report->other_hooks = *others;
    report->run_error = error;
    bool packets = wants(report, TRACE_PACKETS) || wants(report, TRACE_PCAP) ||
                   report->other_hooks.packet_sent;
    bool completions = wants(report, TRACE_COMPLETIONS) || report->other_hooks.completed;
    return (struct trace_hooks){.context = report,
                                .packet_sent = packets ? on_packet : NULL,
                                .completed = completions ? on_completion : NULL,
                                .output = on_output,
                                .progress = on_progress,
                                .interrupt = report->other_hooks.interrupt,
                                .happened =
                                    report->ladder || report->perfetto ? on_happening : NULL};
}

static bool close_traces(struct report *report, struct error *error)
{
    if (wants(report, TRACE_PACKETS))
        csv_flush(&report->packets);
    if (wants(report, TRACE_COMPLETIONS))
        csv_flush(&report->completions);
    for (uint32_t i = 0; i < TRACE_FILE_COUNT; i++)
        if (wants(report, i) && !result_file_close(report->folder, &report->trace_files[i], error))
            return false;
    return output_files_close(&report->outputs, report->folder, error);
}

static bool write_attachments(struct report *report, struct error *error)
{
    const struct attachment *attachments = scenario_attachments(report->scenario);
    for (size_t i = 0; i < ATTACHED_COUNT; i++) {
        if (!attachments[i].name)
            continue;
        struct result_file file;
        if (!result_file_open(report->folder, attachments[i].name, &file, error))
            return false;
        result_file_write(&file, attachments[i].bytes, attachments[i].size);
        if (!result_file_close(report->folder, &file, error))
            return false;
    }
    return true;
}

static bool write_page(struct report *report, const struct finished_run *run, struct error *error)
{
    struct result_file file;
    if (!result_file_open(report->folder, PAGE_FILE_NAME, &file, error))
        return false;
    bool is_whole = page_write_run(file.stream, run);
    return result_file_close(report->folder, &file, error) &&
           (is_whole || error_out_of_memory(error));
}

bool report_write(struct report *report, const struct finished_run *run, struct error *error)
{
    if (!close_traces(report, error) || !write_attachments(report, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(final_files); i++) {
        struct result_file file;
        if (!result_file_open(report->folder, final_files[i].name, &file, error))
            return false;
        final_files[i].write(&file, run);
        if (!result_file_close(report->folder, &file, error))
            return false;
    }
    return !report->has_page || write_page(report, run, error);
}

bool report_commit(struct report *report, struct error *error)
{
    return result_folder_commit(report->folder, error);
}

void report_free(struct report *report)
{
    if (!report)
        return;
    for (uint32_t i = 0; i < TRACE_FILE_COUNT; i++)
        if (report->trace_files[i].stream)
            fclose(report->trace_files[i].stream);
    ladder_free(report->ladder);
    perfetto_free(report->perfetto);
    result_folder_free(report->folder);
    output_files_free(&report->outputs);
    free(report->names);
    free(report);
}
