#include "runner/host/process/executable.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Both are Linux's own limits. */
enum {
    FIRST_LINE_BYTES = 256,
    MOST_INTERPRETERS = 4,
};

static bool has_loader(int fd, const Elf64_Ehdr *header)
{
    Elf64_Phdr segment;
    for (uint64_t i = 0; i < header->e_phnum; i++)
        if (pread(fd, &segment, sizeof segment,
                  (off_t)(header->e_phoff + i * header->e_phentsize)) == sizeof segment &&
            segment.p_type == PT_INTERP)
            return true;
    return false;
}

static bool check_binary(const char *path, int fd, const struct stat *status, struct error *error)
{
    Elf64_Ehdr header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return error_input(error, "%s is not a program; compile it, or start a script with #!",
                           path);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
        return error_input(error, "%s is not built for x86-64; build it for that", path);
    if (!has_loader(fd, &header))
        return error_input(error,
                           "%s is linked statically, so nothing can stand in for its libraries; "
                           "link it without -static",
                           path);
    if (status->st_mode & (S_ISUID | S_ISGID) || fgetxattr(fd, "security.capability", NULL, 0) > 0)
        return error_input(error,
                           "%s is setuid or setgid, or has capabilities, so it would ignore the "
                           "preloaded library; run a plain copy, made with cp",
                           path);
    return true;
}

/* For a script, it puts the path of the interpreter into `interpreter`, and otherwise "". */
static bool check_file(const char *path, char interpreter[FIRST_LINE_BYTES], struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_input(error, "%s: %s; check the path", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_input(error, "%s is not a file; name a program", path);
    int fd = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return error_input(error, "%s: %s; if it is a program, use chmod +rx", path,
                           strerror(errno));
    char line[FIRST_LINE_BYTES] = "";
    bool is_script = read(fd, line, sizeof line - 1) > 2 && strncmp(line, "#!", 2) == 0;
    const char *start = line + 2 + strspn(line + 2, " \t");
    size_t length = is_script ? strcspn(start, " \t\n") : 0;
    bool is_fit = length || check_binary(path, fd, &status, error);
    close(fd);
    memcpy(interpreter, start, length);
    interpreter[length] = '\0';
    return is_fit;
}

static bool check(const char *path, struct error *error)
{
    char interpreter[FIRST_LINE_BYTES] = "", current[FIRST_LINE_BYTES];
    if (!check_file(path, interpreter, error))
        return false;
    for (uint32_t depth = 0; *interpreter && depth < MOST_INTERPRETERS; depth++) {
        memcpy(current, interpreter, sizeof current);
        if (!check_file(current, interpreter, error))
            return error_at(error, "the #! line of %s", path);
    }
    return !*interpreter ||
           error_input(error, "%s: its #! line leads only to scripts; name a program there", path);
}

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static const char *package_of(const char *name)
{
    if (strncmp(name, "ibv_", strlen("ibv_")) == 0)
        return " (Debian: ibverbs-utils)";
    if (strncmp(name, "ib_", strlen("ib_")) == 0)
        return " (Debian: perftest)";
    return strcmp(name, "rping") == 0 ? " (Debian: rdmacm-utils)" : "";
}

const char *executable_find(const char *name, const char *folders, struct arena *arena,
                            struct error *error)
{
    if (strchr(name, '/'))
        return check(name, error) ? name : NULL;
    for (const char *at = folders ? folders : "/usr/local/bin:/usr/bin:/bin"; at;) {
        int length = (int)strcspn(at, ":");
        const char *path = arena_format(arena, "%.*s%s/%s", length, at, length ? "" : ".", name);
        if (!path) {
            error_out_of_memory(error);
            return NULL;
        }
        if (is_executable(path))
            return check(path, error) ? path : NULL;
        at = at[length] ? at + length + 1 : NULL;
    }
    if (is_executable(name))
        error_input(error, "%s is not on the PATH; write ./%s", name, name);
    else
        error_input(error, "%s is not on the PATH; install it%s, or give its path", name,
                    package_of(name));
    return NULL;
}
