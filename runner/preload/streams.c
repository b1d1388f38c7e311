/*
 * stdio reads and writes by bare system calls, which no stand-in sees: fgets() on a pipe would
 * block the whole simulation, and fprintf() to a socket would reach its placeholder. glibc makes
 * those calls from three functions, by way of tables that it exports. These take their places.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/system.h"

enum {
    TABLE_ENTRIES = 21
};

static ssize_t (*glibc_read)(FILE *stream, void *into, ssize_t bytes);
static ssize_t (*glibc_write)(FILE *stream, const void *from, ssize_t bytes);
static int (*glibc_close)(FILE *stream);

static bool is_ours(const FILE *stream)
{
    return descriptor_is_simulated(stream->_fileno) || descriptor_is_pipe(stream->_fileno);
}

static ssize_t read_stream(FILE *stream, void *into, ssize_t bytes)
{
    return is_ours(stream) ? descriptor_read("read", stream->_fileno, into, (size_t)bytes)
                           : glibc_read(stream, into, bytes);
}

static ssize_t write_stream(FILE *stream, const void *from, ssize_t bytes)
{
    if (!is_ours(stream))
        return glibc_write(stream, from, bytes);
    ssize_t done = 0;
    while (done < bytes) {
        ssize_t result = descriptor_write("write", stream->_fileno, (const char *)from + done,
                                          (size_t)(bytes - done));
        if (result < 0) {
            stream->_flags |= _IO_ERR_SEEN;
            break;
        }
        done += result;
    }
    return done;
}

static int close_stream(FILE *stream)
{
    return is_ours(stream) ? close(stream->_fileno) : glibc_close(stream);
}

/* The page is left writable, as in some builds of glibc it holds other data too. */
static void replace(uintptr_t *table, uintptr_t old, uintptr_t new)
{
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; table && old && i < TABLE_ENTRIES; i++) {
        void *page = address_as_pointer((uintptr_t)&table[i] & ~(page_bytes - 1));
        if (table[i] == old && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) == 0)
            table[i] = new;
    }
}

void streams_divert(void)
{
    *(void **)&glibc_read = real_symbol("_IO_file_read");
    *(void **)&glibc_write = real_symbol("_IO_file_write");
    *(void **)&glibc_close = real_symbol("_IO_file_close");
    uintptr_t *tables[] = {real_symbol("_IO_file_jumps"), real_symbol("_IO_wfile_jumps")};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        replace(tables[i], (uintptr_t)glibc_read, (uintptr_t)read_stream);
        replace(tables[i], (uintptr_t)glibc_write, (uintptr_t)write_stream);
        replace(tables[i], (uintptr_t)glibc_close, (uintptr_t)close_stream);
    }
}
