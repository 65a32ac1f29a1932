#include "loops/templates.h"

#include <errno.h>

#include "events/text.h"
#include "policy/compiler.h"

struct reader {
    struct loop_file *file;
    struct document document;
    struct rule_reader fields;
};

static const char *text_or_empty(const yaml_node_t *node)
{
    return text_of(node) ? text_of(node) : "";
}

static bool read_all_fields(struct reader *reader, const yaml_node_t *node, const char *subject,
                            const char *const names[], const yaml_node_t *values[])
{
    if (!read_fields(&reader->fields, node, subject, names, values))
        return false;
    for (size_t i = 0; names[i]; i++)
        if (!values[i] && strcmp(names[i], "optional") != 0)
            return refuse(&reader->document, node, "%s needs %s", subject, names[i]);
    return true;
}

static bool read_time(struct reader *reader, const yaml_node_t *node, __u64 *time)
{
    static const struct unit units[] = {{"us", MILLISECOND / 1000}, {"ms", MILLISECOND}, {"s", SECOND}, {}};
    uint64_t amount = 0;
    if (!parse_amount(text_or_empty(node), units, &amount))
        return refuse(&reader->document, node, "a time is a whole number of us, ms or s, such as 950us");
    *time = amount;
    return true;
}

static bool read_step(struct reader *reader, const yaml_node_t *node, struct step_template *step, char **path)
{
    enum { OP, OBJECT, LEAST, MOST, OPTIONAL, FIELDS };
    static const char *const ops[] = {
        [OP_READ] = "read", [OP_WRITE] = "write", [OP_SEND] = "send", [OP_RECEIVE] = "receive"};
    static const char *const kinds[] = {"process", "file", "socket", "pipe", "memory"};
    const yaml_node_t *values[FIELDS];
    if (!read_all_fields(reader, node, "a step", (const char *[]){"op", "object", "least", "most", "optional", NULL},
                         values))
        return false;
    const char *object = text_or_empty(values[OBJECT]);
    int op = find_name(ops, LENGTH(ops), text_or_empty(values[OP]));
    int kind = *object == '/' ? KIND_FILE : find_name(kinds, LENGTH(kinds), object);
    if (op < 0)
        return refuse(&reader->document, values[OP], "op must be read, write, send or receive");
    if (kind < 0)
        return refuse(&reader->document, values[OBJECT],
                      "object must be an absolute path, or file, pipe, socket, memory or process");
    *step = (struct step_template){.op = op, .kind = kind};
    if (values[OPTIONAL] && !parse_truth(text_or_empty(values[OPTIONAL]), &step->optional))
        return refuse(&reader->document, values[OPTIONAL], "optional must be true or false");
    *path = *object == '/' ? check_alloc(strdup(object)) : NULL;
    return read_time(reader, values[LEAST], &step->least) && read_time(reader, values[MOST], &step->most) &&
           (step->least <= step->most || refuse(&reader->document, values[MOST], "most is less than least"));
}

static bool read_loop(struct reader *reader, const yaml_node_t *node)
{
    enum { NAME, PROGRAM, THEN, STEPS, FIELDS };
    struct document *document = &reader->document;
    struct loop_file *file = reader->file;
    const yaml_node_t *values[FIELDS];
    if (file->count == MAX_LOOPS)
        return refuse(document, node, "there are more than %d loops", MAX_LOOPS);
    if (!read_all_fields(reader, node, "a loop", (const char *[]){"name", "program", "then", "steps", NULL}, values))
        return false;
    int then = find_name((const char *[]){"record", "alert"}, 2, text_or_empty(values[THEN]));
    size_t length = count_items(values[STEPS]);
    if (!is_plain_name(text_or_empty(values[NAME])))
        return refuse(document, values[NAME], "a name is 1 to 47 letters, digits, dots, dashes or underscores");
    if (then < 0)
        return refuse(document, values[THEN], "then must be record or alert");
    if (!length || length > LOOP_STEPS)
        return refuse(document, values[STEPS], "a loop has 1 to %d steps", LOOP_STEPS);
    if (!check_path(&reader->fields, values[PROGRAM], text_or_empty(values[PROGRAM])))
        return false;

    size_t index = file->count++;
    struct loop_template *loop = &file->templates.loops[index];
    *loop = (struct loop_template){.length = length, .alerts = then};
    strcpy(loop->name, text_of(values[NAME]));
    file->programs[index] = check_alloc(strdup(text_of(values[PROGRAM])));
    for (size_t i = 0; i < length; i++)
        if (!read_step(reader, item_of(document, values[STEPS], i), &loop->steps[i], &file->files[index][i]))
            return false;
    return !loop->steps[0].optional ||
           refuse(document, item_of(document, values[STEPS], 0), "the first step cannot be optional");
}

static bool read_root(void *context, const yaml_node_t *root)
{
    struct reader *reader = context;
    const yaml_node_t *loops = NULL;
    if (!read_all_fields(reader, root, "the file", (const char *[]){"loops", NULL}, &loops))
        return false;
    for (size_t i = 0; i < count_items(loops); i++)
        if (!read_loop(reader, item_of(&reader->document, loops, i)))
            return false;
    return true;
}

bool loop_file_read(struct loop_file *file, const char *path)
{
    FILE *input = fopen(path, "re");
    if (!input)
        return log_error("cannot read %s: %s", path, strerror(errno));
    struct reader reader = {file, {.name = path}, {.document = &reader.document}};
    yaml_parser_t yaml;
    check_alloc(yaml_parser_initialize(&yaml) ? &yaml : NULL);
    yaml_parser_set_input_file(&yaml, input);
    bool good = document_read(&reader.document, &yaml, read_root, &reader);
    yaml_parser_delete(&yaml);
    fclose(input);
    return good && (file->count || log_error("%s holds no loop", path));
}

void loop_file_free(struct loop_file *file)
{
    for (size_t loop = 0; loop < file->count; loop++) {
        free(file->programs[loop]);
        for (size_t step = 0; step < LOOP_STEPS; step++)
            free(file->files[loop][step]);
    }
}
