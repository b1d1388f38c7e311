#include "runner/report/report.h"

#include <stdlib.h>

#include "runner/scenario/json_write.h"
#include "runner/scenario/scenario.h"

const char *const trace_kind_names[TRACE_KIND_COUNT] = {[TRACE_PACKETS] = "packets"};

/* The files that grow while the simulation runs. */
static const struct trace_file {
    const char *name;
    void (*begin)(struct csv *csv, struct result_file *file);
    void (*packet)(struct csv *csv, const struct topology *topology,
                   const struct packet_record *packet);
} trace_files[TRACE_KIND_COUNT] = {
    [TRACE_PACKETS] = {"packets.csv", begin_packet_table, write_packet_row},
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

struct open_trace {
    const struct trace_file *kind;
    struct result_file file;
    struct csv csv;
};

struct report {
    const struct scenario *scenario;
    const char **names;
    struct result_folder *folder;
    struct open_trace traces[TRACE_KIND_COUNT];
    uint32_t trace_count;
};

static bool begin_folder(struct report *report, const char *path, struct error *error)
{
    size_t attachment_count;
    const struct attachment *attachments =
        scenario_attachments(report->scenario, &attachment_count);
    report->names = calloc(attachment_count + report->trace_count + COUNT_OF(final_files),
                           sizeof *report->names);
    if (!report->names)
        return error_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < attachment_count; i++)
        report->names[count++] = attachments[i].name;
    for (uint32_t i = 0; i < report->trace_count; i++)
        report->names[count++] = report->traces[i].kind->name;
    for (size_t i = 0; i < COUNT_OF(final_files); i++)
        report->names[count++] = final_files[i].name;
    report->folder = result_folder_begin(path, report->names, count, error);
    return report->folder != NULL;
}

static bool open_traces(struct report *report, struct error *error)
{
    for (uint32_t i = 0; i < report->trace_count; i++) {
        struct open_trace *trace = &report->traces[i];
        if (!result_file_open(report->folder, trace->kind->name, &trace->file, error))
            return false;
        trace->kind->begin(&trace->csv, &trace->file);
    }
    return true;
}

struct report *report_begin(const struct scenario *scenario, const char *folder, uint32_t traces,
                            struct error *error)
{
    struct report *report = calloc(1, sizeof *report);
    if (!report) {
        error_out_of_memory(error);
        return NULL;
    }
    report->scenario = scenario;
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++)
        if (traces & (1U << kind))
            report->traces[report->trace_count++].kind = &trace_files[kind];
    if (begin_folder(report, folder, error) && open_traces(report, error))
        return report;
    report_free(report);
    return NULL;
}

bool report_wants_packets(const struct report *report)
{
    return report->trace_count > 0;
}

void report_packet(struct report *report, const struct packet_record *packet)
{
    for (uint32_t i = 0; i < report->trace_count; i++)
        report->traces[i].kind->packet(&report->traces[i].csv, &report->scenario->topology, packet);
}

bool report_check(struct report *report, struct error *error)
{
    for (uint32_t i = 0; i < report->trace_count; i++)
        if (!result_file_check(report->folder, &report->traces[i].file, error))
            return false;
    return true;
}

static bool close_traces(struct report *report, struct error *error)
{
    for (uint32_t i = 0; i < report->trace_count; i++) {
        csv_flush(&report->traces[i].csv);
        if (!result_file_close(report->folder, &report->traces[i].file, error))
            return false;
    }
    return true;
}

static bool write_attachments(struct report *report, struct error *error)
{
    size_t count;
    const struct attachment *attachments = scenario_attachments(report->scenario, &count);
    for (size_t i = 0; i < count; i++) {
        struct result_file file;
        if (!result_file_open(report->folder, attachments[i].name, &file, error))
            return false;
        result_file_write(&file, attachments[i].bytes, attachments[i].size);
        if (!result_file_close(report->folder, &file, error))
            return false;
    }
    return true;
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
    return true;
}

bool report_commit(struct report *report, struct error *error)
{
    return result_folder_commit(report->folder, error);
}

void report_free(struct report *report)
{
    if (!report)
        return;
    for (uint32_t i = 0; i < report->trace_count; i++)
        if (report->traces[i].file.stream)
            fclose(report->traces[i].file.stream);
    result_folder_free(report->folder);
    free(report->names);
    free(report);
}
