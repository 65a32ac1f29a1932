#include "events/labels.h"

#include "events/text.h"

// A new policy can give a number another meaning.
#define KNOWN_FOR SECOND

// A range whose two levels are the same is written as one.
static char *text_of_label(const struct label_text *label)
{
    if (!label->size || label->size >= LABEL_LIMIT)
        return NULL;
    size_t low_size = label->high - label->low;
    bool one_level = low_size && label->size - label->high == low_size &&
                     memcmp(label->text + label->low + 1, label->text + label->high + 1, low_size - 1) == 0;
    size_t size = (one_level ? label->high : label->size) - 1;
    char *text = check_alloc(malloc((4 * size) + 1));
    escape_text(text, label->text + 1, size);
    return text;
}

bool labels_add(struct labels *labels, struct batch *batch, const struct label_record *record)
{
    if (!labels->read_label)
        return false;
    struct known_label *known = &labels->known[record->number % KNOWN_LABELS];
    uint64_t time = record->header.time;
    if (!known->text || known->number != record->number || time > known->time + KNOWN_FOR) {
        free(known->text);
        *known = (struct known_label){record->number, time,
                                      text_of_label(labels->read_label(labels->context, record->number))};
    }
    if (known->text)
        pack_text(put(batch_describe(batch, &record->object, time), "security_label"), known->text);
    return true;
}

void labels_free(struct labels *labels)
{
    for (size_t i = 0; i < KNOWN_LABELS; i++)
        free(labels->known[i].text);
}
