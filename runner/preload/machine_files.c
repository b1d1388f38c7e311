/* Files that would tell of the real machine: its processors, their load, its bus and its noise. */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/system.h"

enum {
    NOT_SIMULATED = -2,
    STREAM_RANDOM_BYTES = 1 << 20,
};

static void write_processors(int fd)
{
    uint32_t count = identify("open").core_count;
    for (uint32_t i = 0; i < count; i++)
        dprintf(fd,
                "processor\t: %" PRIu32 "\nvendor_id\t: ibtwin\nmodel name\t: Simulated processor\n"
                "cpu MHz\t\t: %.3f\nphysical id\t: 0\ncore id\t\t: %" PRIu32 "\n"
                "cpu cores\t: %" PRIu32 "\nflags\t\t: fpu tsc rdtscp constant_tsc nonstop_tsc\n\n",
                i, 1e6 / CYCLE_PS, i, count);
}

static void write_load(int fd)
{
    const uint64_t tick_ps = PS_IN_A_SECOND / 100;
    struct system_usage usage = {0};
    system_ask("open", SYSTEM_USAGE, (struct system_request){0}, &usage, sizeof usage);
    uint64_t all = virtual_now_ps() / tick_ps * identify("open").core_count;
    uint64_t busy = usage.host_ps / tick_ps < all ? usage.host_ps / tick_ps : all;
    dprintf(fd, "cpu  %" PRIu64 " 0 0 %" PRIu64 " 0 0 0 0 0 0\nbtime %" PRId64 "\n", busy,
            all - busy, REALTIME_START_S);
}

/* For stdio, which reads past the stand-ins. */
static void write_noise(int fd)
{
    char block[4096];
    for (size_t done = 0; done < STREAM_RANDOM_BYTES; done += sizeof block) {
        fill_randomly("fopen", block, sizeof block);
        if (REAL(write)(fd, block, sizeof block) < 0)
            return;
    }
}

static int open_written(void (*write_text)(int fd), int flags)
{
    int fd = memfd_create("ibtwin", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    if (fd >= 0) {
        write_text(fd);
        lseek(fd, 0, SEEK_SET);
    }
    return fd;
}

static int open_noise(int flags)
{
    int fd = descriptor_reserve(flags & (O_CLOEXEC | O_NONBLOCK));
    int64_t result =
        fd < 0 ? 0 : system_call("open", SYSTEM_OPEN_RANDOM, (struct system_request){.id = fd});
    if (result >= 0)
        return fd;
    close(fd);
    return (int)with_errno(result);
}

static int open_simulated(const char *path, int flags, bool is_stream)
{
    if (!path || (flags & O_ACCMODE) != O_RDONLY || !is_simulated())
        return NOT_SIMULATED;
    if (strcmp(path, "/proc/cpuinfo") == 0)
        return open_written(write_processors, flags);
    if (strcmp(path, "/proc/stat") == 0)
        return open_written(write_load, flags);
    if (strcmp(path, "/dev/urandom") == 0 || strcmp(path, "/dev/random") == 0)
        return is_stream ? open_written(write_noise, flags) : open_noise(flags);
    return NOT_SIMULATED;
}

static int open_in(int folder, const char *path, int flags, va_list rest)
{
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
    int fd = open_simulated(path, flags, false);
    return fd == NOT_SIMULATED ? REAL(openat)(folder, path, flags, mode) : fd;
}

STAND_IN int openat(int folder, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_in(folder, path, flags, rest);
    va_end(rest);
    return fd;
}

STAND_IN int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_in(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

STAND_IN FILE *fopen(const char *restrict path, const char *restrict mode)
{
    int flags = mode[0] == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR;
    int fd = open_simulated(path, flags | (strchr(mode, 'e') ? O_CLOEXEC : 0), true);
    if (fd == NOT_SIMULATED)
        return REAL(fopen)(path, mode);
    return fd < 0 ? NULL : REAL(fdopen)(fd, mode);
}

ALSO_NAMED(open, open64);
ALSO_NAMED(openat, openat64);
ALSO_NAMED(fopen, fopen64);

/* libpci finds an empty bus. perftest would warn of what it saw on the real one. */
struct pci_access;
void pci_init(struct pci_access *access);
void pci_scan_bus(struct pci_access *access);

STAND_IN void pci_init(struct pci_access *access)
{
    if (!is_simulated())
        REAL(pci_init)(access);
}

STAND_IN void pci_scan_bus(struct pci_access *access)
{
    if (!is_simulated())
        REAL(pci_scan_bus)(access);
}
