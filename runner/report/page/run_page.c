/* A run's page: the verdict and findings, the other sections, and the ladder. */
#include <inttypes.h>

#include "runner/report/diagnosis.h"
#include "runner/report/ladder.h"
#include "runner/report/page/page.h"
#include "runner/report/page/sections.h"
#include "runner/report/process_text.h"
#include "runner/report/terminal.h"

enum {
    OPEN_MESSAGES = 3 /* of one code; the others are folded away */
};

static void print_verdict(FILE *stream, const void *results)
{
    terminal_print_verdict(stream, results);
}

static void print_facts(FILE *stream, const void *subject)
{
    const struct results *results = subject;
    terminal_print_fabric(stream, &results->scenario->topology, results->routing);
    terminal_print_packets(stream, &results->totals);
    fprintf(stream, "Seed: %" PRIu64 "\n", results->scenario->seed);
}

static void print_expectations(FILE *stream, const void *subject)
{
    const struct finished_run *run = subject;
    terminal_print_expectations(stream, run->outcomes, run->outcome_count);
}

static void print_summary(FILE *stream, const void *results)
{
    terminal_print_results(stream, results);
}

static void write_verdict(struct html *html, const struct finished_run *run)
{
    const struct results *results = run->results;
    fprintf(html->stream, "<header id=\"verdict\" class=\"%s\">\n",
            results->verdict == VERDICT_OK ? "good" : "bad");
    html_quote(html, "<h1>", print_verdict, results, "</h1>\n");
    if (*results->scenario->description)
        markup_format(html->stream, "<p>%s</p>\n", results->scenario->description);
    html_quote(html, "<p class=\"facts\">", print_facts, results, "</p>\n");
    bool has_failed = expectations_failed(run->outcomes, run->outcome_count) > 0;
    html_quote(html, has_failed ? "<pre class=\"failed\">" : "<p class=\"facts\">",
               print_expectations, run, has_failed ? "</pre>\n" : "</p>\n");
    fputs("</header>\n", html->stream);
}

static void write_code(FILE *stream, const struct findings *findings, const struct finding *first)
{
    const char *severity = severity_name(first->kind->severity);
    uint64_t count = findings_count(findings, first->kind->code);
    markup_format(stream, "<article class=\"finding %s\">\n<h3>%s: <code>%s</code></h3>\n",
                  severity, severity, first->kind->code);
    uint64_t shown = 0;
    for (const struct finding *finding = first; finding; finding = finding->next) {
        if (!diagnosis_have_one_code(first, finding))
            continue;
        if (shown++ == OPEN_MESSAGES)
            fprintf(stream, "<details><summary>%" PRIu64 " in all</summary>\n", count);
        markup_format(stream, "<p>%s</p>\n", finding->message);
    }
    if (count > FINDINGS_KEPT_PER_CODE)
        fprintf(stream, "<p>and %" PRIu64 " more</p>\n", count - FINDINGS_KEPT_PER_CODE);
    if (shown > OPEN_MESSAGES)
        fputs("</details>\n", stream);
    markup_format(stream, "<p><b>Remedy:</b> %s</p>\n</article>\n", first->kind->remedy);
}

static void write_findings(struct html *html, const struct findings *findings)
{
    if (!findings->first)
        return;
    html_begin_section(html, "findings", "Findings");
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        for (const struct finding *finding = findings->first; finding; finding = finding->next)
            if (diagnosis_leads_its_code(findings, finding, severity))
                write_code(html->stream, findings, finding);
    html_end_section(html);
}

static void print_tail(FILE *stream, const void *process)
{
    process_print_tail(stream, NULL, process);
}

static void write_processes(struct html *html, const struct software_results *software)
{
    if (!software->process_count)
        return;
    html_begin_section(html, "processes", "Commands");
    for (uint32_t i = 0; i < software->process_count; i++) {
        const struct process_result *process = &software->processes[i];
        markup_format(html->stream, "<h3>%s %s", process->name, process_outcome_text(process).text);
        if (process->outcome > PROCESS_RUNNING)
            markup_format(html->stream, " at %s", time_text(process->end_ps).text);
        markup_format(html->stream, "</h3>\n<p><code>%s</code></p>\n", process->command);
        html_quote(html, "<pre>", print_tail, process, "</pre>\n");
    }
    html_end_section(html);
}

static void write_ladder(struct html *html, const struct ladder *ladder)
{
    if (!ladder_step_count(ladder))
        return;
    html_begin_section(html, "ladder", "Packet by packet");
    fputs("<div class=\"controls\" hidden>\n"
          "<button data-go=\"Home\">Start</button> <button data-go=\"ArrowLeft\">← Back</button> "
          "<button data-go=\"ArrowRight\">Next →</button> <button data-go=\"End\">All</button> "
          "<input type=\"range\" min=\"0\" aria-label=\"Step\"> <output></output>\n"
          "</div>\n<div class=\"pane\" tabindex=\"0\">\n",
          html->stream);
    ladder_write_svg(ladder, html->stream);
    fputs("</div>\n", html->stream);
    html_end_section(html);
}

bool page_write_run(FILE *stream, const struct finished_run *run)
{
    const struct results *results = run->results;
    struct html html =
        html_begin(stream, verdict_name(results->verdict), results->scenario->description);
    write_verdict(&html, run);
    write_findings(&html, &results->findings);
    section_stall(&html, results);
    write_processes(&html, results->software);
    section_limits(&html, results);
    section_over_time(&html, results);
    section_topology(&html, run);
    write_ladder(&html, run->ladder);
    html_quote(&html, "<details id=\"summary\"><summary>The printed summary</summary>\n<pre>",
               print_summary, results, "</pre></details>\n");
    return html_end(&html);
}
