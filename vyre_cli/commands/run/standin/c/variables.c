#include "variables.h"

#include <stdatomic.h>
#include <string.h>

#include "contexts.h"
#include "copies.h"
#include "memo.h"
#include "results.h"

struct variable {
    struct module *module;
    const char *symbol;
    size_t size;
    void *managed;            /* its address, if all GPUs share it */
    atomic_bool is_unstarted; /* a managed one, without its initial value */
    struct variable *next;
};

static struct table variables_by_shadow;
static struct table addresses; /* by variable and ordinal, from its first use on that GPU */

/* The caller holds the lock. */
static struct variable *add_variable(struct module *module, const char *symbol, size_t size) {
    struct variable *variable = allocate(sizeof *variable);
    *variable = (struct variable){
        .module = module, .symbol = symbol, .size = size, .next = module->variables};
    module->variables = variable;
    return variable;
}

static struct variable *add_shadowed(struct module *module, const void *shadow, const char *symbol,
                                     size_t size) {
    lock_state();
    struct variable *variable = add_variable(module, symbol, size);
    table_put(&variables_by_shadow, (const void *)&shadow, sizeof shadow, variable);
    unlock_state();
    return variable;
}

void register_variable(struct module *module, const void *host_variable, const char *symbol,
                       size_t size) {
    add_shadowed(module, host_variable, symbol, size);
}

void register_managed_variable(struct module *module, void **address, const char *symbol,
                               size_t size) {
    allocate_memory(address, size, MEMORY_MANAGED);
    struct variable *variable = add_shadowed(module, *address, symbol, size);
    variable->managed = *address;
    variable->is_unstarted = true;
}

/* The answer has the size, whether it is constant, whether its initial bytes are known, and those
 * bytes unless all are zero. */
static const struct answer *ask_for_variable(struct module *module, const char *symbol) {
    int64_t number = module_number(module);
    return ask_once((struct question){"variable", NUMBERS(number), .text = symbol,
                                      .text_size = strlen(symbol)});
}

static void write_initial_value(void *address, size_t size, const struct answer *facts) {
    run_memset(
        &(struct memset_params){.to = address, .element_bytes = 1, .width = size, .height = 1});
    struct copy copy = describe_copy(address, facts->text, smaller(size, facts->text_size));
    run_copy(&copy);
}

void start_managed_variables(struct module *module) {
    lock_state();
    struct variable *variable = module->variables;
    unlock_state();
    for (; variable; variable = variable->next) {
        if (atomic_exchange(&variable->is_unstarted, false)) {
            write_initial_value(variable->managed, variable->size,
                                ask_for_variable(module, variable->symbol));
            note_managed_or_mapped();
        }
    }
}

/* Return a variable's address on the current GPU. If it has none, it gets `fresh`. */
static void *find_address(const struct variable *variable, void *fresh) {
    const uintptr_t key[] = {(uintptr_t)variable, (uintptr_t)get_ordinal()};
    lock_state();
    void *address = variable->managed ? variable->managed : table_get(&addresses, key, sizeof key);
    if (!address && fresh) {
        table_put(&addresses, key, sizeof key, fresh);
    }
    unlock_state();
    return address ? address : fresh;
}

static int place_variable(struct variable *variable) {
    const struct answer *facts = ask_for_variable(variable->module, variable->symbol);
    void *address = NULL;
    int code = allocate_memory(&address, variable->size, MEMORY_DEVICE);
    if (code || !address) {
        return code;
    }
    bool is_constant = facts->numbers[1] != 0;
    lock_state();
    expose_addresses_in((const char *)&address, sizeof address); /* kernels know it by name */
    find_allocation((uintptr_t)address)->is_constant = is_constant;
    unlock_state();
    if (facts->numbers[2] && (is_constant || !count_kernels_run())) {
        write_initial_value(address, variable->size, facts);
    }
    return find_address(variable, address) == address ? OK : free_memory(address);
}

static int locate(void **address, size_t *size, struct variable *variable) {
    int code = find_address(variable, NULL) ? OK : place_variable(variable);
    if (address) {
        *address = find_address(variable, NULL);
    }
    if (size) {
        *size = variable->size;
    }
    return code;
}

int locate_registered_variable(void **address, size_t *size, const void *host_variable) {
    lock_state();
    struct variable *variable =
        table_get(&variables_by_shadow, (const void *)&host_variable, sizeof host_variable);
    unlock_state();
    return variable ? locate(address, size, variable) : INVALID_SYMBOL;
}

int locate_variable(void **address, size_t *size, struct module *module, const char *symbol) {
    if (!module || !symbol) {
        return INVALID_VALUE;
    }
    const struct answer *facts = ask_for_variable(module, symbol);
    if (facts->code) {
        return facts->code;
    }
    lock_state();
    struct variable *variable = module->variables;
    while (variable && strcmp(variable->symbol, symbol) != 0) {
        variable = variable->next;
    }
    if (!variable) {
        variable =
            add_variable(module, duplicate(symbol, strlen(symbol) + 1), (size_t)facts->numbers[0]);
    }
    unlock_state();
    return locate(address, size, variable);
}
