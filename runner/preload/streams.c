/*
 * stdio reads and writes by bare system calls, which no stand-in sees: fgets() on a pipe would
 * block the whole simulation, and fprintf() to a socket would reach its placeholder. glibc makes
 * those calls from three functions, by way of tables that it exports. These take their places.
 * Where the tables are hidden or cannot be written, fdopen() makes streams of our own instead.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/fortified.h"
#include "runner/preload/system.h"

enum {
    TABLE_ENTRIES = 21
};

static ssize_t (*glibc_read)(FILE *stream, void *into, ssize_t bytes);
static ssize_t (*glibc_write)(FILE *stream, const void *from, ssize_t bytes);
static int (*glibc_close)(FILE *stream);
static bool is_diverted;

static bool is_ours(int fd)
{
    return descriptor_is_simulated(fd) || descriptor_is_pipe(fd);
}

/* Gives less than `bytes` only after an error. */
static size_t write_all(int fd, const char *from, size_t bytes)
{
    size_t done = 0;
    for (ssize_t result;
         done < bytes && (result = descriptor_write("write", fd, from + done, bytes - done)) >= 0;)
        done += (size_t)result;
    return done;
}

static ssize_t read_stream(FILE *stream, void *into, ssize_t bytes)
{
    return is_ours(stream->_fileno) ? descriptor_read("read", stream->_fileno, into, (size_t)bytes)
                                    : glibc_read(stream, into, bytes);
}

static ssize_t write_stream(FILE *stream, const void *from, ssize_t bytes)
{
    if (!is_ours(stream->_fileno))
        return glibc_write(stream, from, bytes);
    ssize_t done = (ssize_t)write_all(stream->_fileno, from, (size_t)bytes);
    if (done < bytes)
        stream->_flags |= _IO_ERR_SEEN;
    return done;
}

static int close_stream(FILE *stream)
{
    return is_ours(stream->_fileno) ? close(stream->_fileno) : glibc_close(stream);
}

/* The page is left writable, as in some builds of glibc it holds other data too. */
static bool replace(uintptr_t *table, uintptr_t old, uintptr_t new)
{
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; table && old && i < TABLE_ENTRIES; i++) {
        void *page = address_as_pointer((uintptr_t)&table[i] & ~(page_bytes - 1));
        if (table[i] == old && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) == 0) {
            table[i] = new;
            return true;
        }
    }
    return false;
}

static bool divert(uintptr_t *table)
{
    return replace(table, (uintptr_t)glibc_read, (uintptr_t)read_stream) &&
           replace(table, (uintptr_t)glibc_write, (uintptr_t)write_stream) &&
           replace(table, (uintptr_t)glibc_close, (uintptr_t)close_stream);
}

void streams_divert(void)
{
    *(void **)&glibc_read = real_symbol("_IO_file_read");
    *(void **)&glibc_write = real_symbol("_IO_file_write");
    *(void **)&glibc_close = real_symbol("_IO_file_close");
    is_diverted = divert(real_symbol("_IO_file_jumps"));
    divert(real_symbol("_IO_wfile_jumps"));
}

/* The cookie is the descriptor. */
static ssize_t read_cookie(void *cookie, char *into, size_t bytes)
{
    return descriptor_read("read", (int)(uintptr_t)cookie, into, bytes);
}

static ssize_t write_cookie(void *cookie, const char *from, size_t bytes)
{
    return (ssize_t)write_all((int)(uintptr_t)cookie, from, bytes);
}

static int close_cookie(void *cookie)
{
    return close((int)(uintptr_t)cookie);
}

STAND_IN FILE *fdopen(int fd, const char *mode)
{
    if (!is_simulated() || is_diverted || !is_ours(fd))
        return REAL(fdopen)(fd, mode);
    cookie_io_functions_t functions = {
        .read = read_cookie, .write = write_cookie, .close = close_cookie};
    FILE *stream = fopencookie(address_as_pointer((uintptr_t)fd), mode, functions);
    if (stream)
        stream->_fileno = fd; /* for fileno() */
    return stream;
}

/* Later versions of glibc write these without a stream. */
STAND_IN int vdprintf(int fd, const char *format, va_list arguments)
{
    if (!is_ours(fd))
        return REAL(vdprintf)(fd, format, arguments);
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0)
        return -1;
    size_t done = write_all(fd, text, (size_t)length);
    free(text);
    return done == (size_t)length ? length : -1;
}

STAND_IN int dprintf(int fd, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int result = vdprintf(fd, format, arguments);
    va_end(arguments);
    return result;
}

STAND_IN int fortified_vdprintf(int fd, int level, const char *format, va_list arguments)
{
    (void)level;
    return vdprintf(fd, format, arguments);
}

STAND_IN int fortified_dprintf(int fd, int level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int result = fortified_vdprintf(fd, level, format, arguments);
    va_end(arguments);
    return result;
}
