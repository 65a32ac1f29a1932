// Decides which rules are in force: the config file's, or those last published. Also applies their CPU budget.
#pragma once

#include "policy/loader.h"

struct policy_manager;

// Takes the rules out of `config`, and puts the first ones in force. If that fails, it says why.
struct policy_manager *policy_manager_open(struct config *config, struct probes *probes, struct translator *translator);
void policy_manager_free(struct policy_manager *manager);

// Attaches the rules' programs. Call it once the recording programs are attached.
bool policy_manager_start(struct policy_manager *manager);

// Reads the config file's rules again.
void policy_manager_reload(struct policy_manager *manager);

// Applies the messages that have arrived on the control topic.
void policy_manager_poll(struct policy_manager *manager);

void policy_manager_tick(struct policy_manager *manager);

// Returns how often the kernel has skipped one of the rules' programs.
uint64_t policy_manager_skipped(const struct policy_manager *manager);
