#include "jit.h"

#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "modules.h"

/* The option after a log is its size. */
static void clear_log(unsigned count, const int *options, void **values, int log) {
    char *buffer = NULL;
    bool has_room = false;
    for (unsigned index = 0; index < count; index++) {
        buffer = options[index] == log ? values[index] : buffer;
        has_room = has_room || (options[index] == log + 1 && (unsigned)(uintptr_t)values[index]);
    }
    if (buffer && has_room) {
        *buffer = 0;
    }
}

struct jit_options read_jit_options(unsigned count, const int *options, void **values) {
    struct jit_options read = {0};
    count = options && values ? count : 0;
    for (unsigned index = 0; index < count; index++) {
        int64_t value = (unsigned)(uintptr_t)values[index];
        if (options[index] == JIT_MAX_REGISTERS) {
            read.max_registers = value;
        } else if (options[index] == JIT_THREADS_PER_BLOCK) {
            read.threads_per_block = value;
        } else if (options[index] == JIT_MAX_THREADS_PER_BLOCK) {
            read.max_threads_per_block = value;
        } else if (options[index] == JIT_OVERRIDE_DIRECTIVES) {
            read.overrides_directives = value;
        }
    }
    clear_log(count, options, values, JIT_INFO_LOG);
    clear_log(count, options, values, JIT_ERROR_LOG);
    return read;
}

char *apply_jit_options(const struct jit_options *options, const void *image, size_t size) {
    if (!options->max_registers && !options->threads_per_block && !options->max_threads_per_block) {
        return NULL;
    }
    return ask((struct question){"jit", options, sizeof *options, image, size}).text;
}

/* Which variable turns a switch on. call_checks.py has the same numbers. */
enum source { OFF, FOR_ALL_CODE, FOR_PTX };

/* The variable for PTX overrides the other, also with a 0. */
static enum source read_switch(const char *for_ptx, const char *for_all_code) {
    const char *setting = getenv(for_ptx); /* NOLINT(concurrency-mt-unsafe) */
    enum source source = setting && *setting ? FOR_PTX : FOR_ALL_CODE;
    setting =
        source == FOR_PTX ? setting : getenv(for_all_code); /* NOLINT(concurrency-mt-unsafe) */
    return setting && strcmp(setting, "1") == 0 ? source : OFF;
}

int check_jit_allowed(struct module *module) {
    static _Atomic int disabled_by = -1;
    static _Atomic int forced_by;
    if (disabled_by < 0) { /* the driver reads them once, too */
        forced_by = (int)read_switch("CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT");
        disabled_by = (int)read_switch("CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT");
    }
    int forced = module->registered ? forced_by : OFF;
    return forced || disabled_by ? CHECK_CALL("jit", module_number(module), forced, disabled_by)
                                 : OK;
}
