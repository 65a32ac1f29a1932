// Settings, from a YAML file and the environment. settings.h lists and explains them.
#pragma once

#include <stdio.h>

#include "masking/arguments.h"
#include "policy/accounts.h"

struct kafka_config {
    char *brokers, *topic;
    bool tls;
    char *ca_file, *certificate_file, *key_file;
    char *mechanism, *username, *password;
};

struct measure_config {
    bool enabled;
    uint64_t largest, files;
    char *also;
};

struct control_config {
    struct public_key {
        bool given;
        uint8_t bytes[crypto_sign_PUBLICKEYBYTES];
    } key;
    char *groups, *topic;
};

struct monitors_config {
    char *socket;
    char *users;     // uids, separated by commas; null for all
    uint64_t events; // one bit for each `op`; 0 for all
    uint64_t data, per_user, buffer;
    bool refusing;
};

struct segments_config {
    uint64_t max_size, max_age;
};

struct loops_config {
    char *file, *learn;
};

struct reader_config {
    uint64_t priority; // or 0, for no real-time one
    uint64_t cpu;      // plus one, or 0 for any
};

struct config {
    const char *file; // or null
    struct rules *rules;
    struct control_config control;
    struct monitors_config monitors;
    char *output, *state_dir, *host_name, *site, *listen, *host_root, *pod_logs, *mute_cgroup;
    uint64_t ring_size, spool_size, repeat_interval;
    bool bpf_lsm, seal, security_labels;
    struct account_files accounts;
    struct masks masks;
    struct measure_config measure;
    struct segments_config segments;
    struct loops_config loops;
    struct reader_config reader;
    struct kafka_config kafka;
};

void config_init(struct config *config);
void config_free(struct config *config);

// Each of these says what is wrong, and where, before it returns false.
bool config_read(struct config *config, FILE *file, const char *name);
bool config_read_file(struct config *config, const char *path);
bool config_read_environment(struct config *config);
bool config_set(struct config *config, const char *key, const char *value, const char *origin);
bool config_is_consistent(const struct config *config);

// Hands the rules over, compiled.
struct rules *config_take_rules(struct config *config);
