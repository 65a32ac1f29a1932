// Decides which rules are in force: the config file's, or those last published. Also applies their CPU budget.
#pragma once

#include "policy/loader.h"

struct rulebook;

// Takes the rules out of `config`, and puts the first ones in force. If that fails, it says why.
struct rulebook *rulebook_open(struct config *config, struct probes *probes, struct translator *translator);
void rulebook_free(struct rulebook *rulebook);

// Once the recording programs are attached.
bool rulebook_start(struct rulebook *rulebook);

// Reads the config file's rules again.
void rulebook_reload(struct rulebook *rulebook);

// Carries out what has come over the control topic.
void rulebook_listen(struct rulebook *rulebook);

void rulebook_tick(struct rulebook *rulebook);
