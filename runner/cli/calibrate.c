#include <string.h>
#include <strings.h>

#include "runner/cli/command.h"
#include "runner/report/calibration_text.h"
#include "runner/scenario/names.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/section_hca.h"
#include "runner/scenario/text_file.h"

static bool read_bench(const struct arguments *arguments, struct bench *bench, struct error *error)
{
    const char *speed = option_value(arguments, OPTION_SPEED);
    if (!speed)
        return error_input(error, "calibrate needs the speed of the links, which perftest does not "
                                  "print; add it as in --speed 4xEDR (iblinkinfo shows it)");
    if (!link_speed_parse(speed, &bench->speed) || bench->speed.is_ethernet)
        return error_input(error, "--speed: got \"%s\"; use " LINK_SPEED_CHOICES, speed);
    const char *switches = option_value(arguments, OPTION_SWITCHES);
    uint64_t count = 1;
    if (switches &&
        (!quantity_parse(switches, DIMENSION_NONE, &count) || count > BENCH_MOST_SWITCHES))
        return error_input(error, "--switches: got \"%s\"; use a whole number from 0 to %d",
                           switches, BENCH_MOST_SWITCHES);
    bench->switch_count = (uint32_t)count;
    return true;
}

static const struct hca_profile *find_base(const char *name, struct error *error)
{
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < hca_profile_count; i++) {
        /* A fit scales the base's times, so it needs some. */
        if (hca_profiles[i] == &hca_ideal)
            continue;
        if (strcasecmp(name, hca_profiles[i]->name) == 0)
            return hca_profiles[i];
        suggestion_offer(&suggestion, hca_profiles[i]->name);
    }
    error_input(error, "--base: got \"%s\", which is no real adapter's profile; %s", name,
                suggestion_advice(&suggestion).text);
    return NULL;
}

static bool read_files(const struct word_list *paths, struct measurements *measurements,
                       struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        bool is_piped = strcmp(paths->words[i], "-") == 0;
        const char *name = is_piped ? "standard input" : paths->words[i];
        struct text_file file;
        if (!text_file_read(&file, is_piped ? "/dev/stdin" : name, arena, error))
            return error_at(error, "%s", name);
        if (!measurements_read(measurements, file.text, name, arena, error))
            return false;
    }
    return measurements_finish(measurements, arena) || error_out_of_memory(error);
}

static enum exit_status run(const struct arguments *arguments, struct arena *arena,
                            struct error *error)
{
    struct bench bench = {0};
    if (!read_bench(arguments, &bench, error))
        return EXIT_BAD_INPUT;
    const char *name = option_value(arguments, OPTION_BASE);
    const struct hca_profile *base =
        name ? find_base(name, error) : profile_for_generation(bench.speed.generation);
    struct measurements measurements = {0};
    if (!base || !read_files(&arguments->operands, &measurements, arena, error))
        return EXIT_BAD_INPUT;
    struct calibration calibration;
    bool is_fitted = calibrate(&calibration, &measurements, base, &bench, arena, error);
    if (is_fitted && !calibration_print(stderr, &calibration, arena))
        is_fitted = error_out_of_memory(error);
    calibration_print_notes(stderr, &measurements);
    if (!is_fitted)
        return EXIT_BAD_INPUT;
    puts(calibration.hca);
    return EXIT_PASSED;
}

const struct command calibrate_command = {
    .name = "calibrate",
    .operand = "FILE...",
    .operand_repeats = true,
    .summary = "Fit an adapter to the output of perftest",
    .details =
        "A FILE holds what ib_write_lat, ib_read_bw and the like printed, for any number of runs;\n"
        "- is standard input. --speed is required. The value for a scenario's `hca` goes to\n"
        "standard output, and the residuals go to standard error.\n\n"
        "Examples:\n"
        "  ibtwin calibrate write_lat.txt write_bw.txt --speed 4xHDR > hca.json\n"
        "  ibtwin run study.json --set \"hca=$(cat hca.json)\"\n",
    .options = OPTION_BIT(OPTION_BASE) | OPTION_BIT(OPTION_SPEED) | OPTION_BIT(OPTION_SWITCHES),
    .run = run,
};
