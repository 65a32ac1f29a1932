#include "events/dns.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <ctype.h>
#include <string.h>

static size_t slot_of(const union address *address)
{
    return hash_side(address, 0) % DNS_SLOTS;
}

static bool read_address(const ns_rr *answer, union address *address)
{
    *address = (union address){.words = {0, 0, htonl(0xffff), 0}};
    if (answer->type == ns_t_a && answer->rdlength == NS_INADDRSZ)
        memcpy(&address->words[3], answer->rdata, NS_INADDRSZ);
    else if (answer->type == ns_t_aaaa && answer->rdlength == NS_IN6ADDRSZ)
        memcpy(address, answer->rdata, NS_IN6ADDRSZ);
    else
        return false;
    return answer->rr_class == ns_c_in;
}

void dns_learn(struct dns *dns, struct bytes message)
{
    ns_msg parsed;
    ns_rr question;
    if (ns_initparse(message.data, (int)message.size, &parsed) != 0 || !ns_msg_getflag(parsed, ns_f_qr) ||
        ns_msg_getflag(parsed, ns_f_rcode) != ns_r_noerror || ns_parserr(&parsed, ns_s_qd, 0, &question) != 0)
        return;
    size_t length = strlen(question.name);
    if (length >= DNS_NAME_SIZE)
        return;

    // Aliases may lie between the question and its addresses; an analyst wants the name that the program used.
    ns_rr answer;
    for (int i = 0; ns_parserr(&parsed, ns_s_an, i, &answer) == 0; i++) {
        union address address;
        if (!read_address(&answer, &address))
            continue;
        struct dns_answer *slot = &dns->answers[slot_of(&address)];
        slot->address = address;
        for (size_t at = 0; at <= length; at++)
            slot->name[at] = (char)tolower((unsigned char)question.name[at]);
    }
}

const char *dns_name(const struct dns *dns, const union address *address)
{
    const struct dns_answer *slot = &dns->answers[slot_of(address)];
    return slot->name[0] && memcmp(&slot->address, address, sizeof *address) == 0 ? slot->name : NULL;
}
