#include <bpf/libbpf.h>
#include <errno.h>
#include <getopt.h>

#include "core/daemon.h"
#include "core/host_files.h"

static const char usage[] =
    "Usage: backtrail-collector [--config FILE] [--output FILE] [--kafka BROKERS] [-- COMMAND...]\n"
    "\n"
    "Records what every process on this host does, until it is stopped or COMMAND ends.\n"
    "\n"
    "  --config FILE       read settings and rules from a YAML file; SIGHUP reads its rules again\n"
    "  --output FILE       append the recording to FILE, or keep it as segments in FOLDER/\n"
    "  --kafka BROKERS     send it to Kafka at HOST:PORT[,HOST:PORT...]\n"
    "  --check             say whether this kernel can run the collector, and what to change\n"
    "  --check-rules FILE  check a file of rules alone, and print its version\n"
    "  --verbose           show libbpf's messages\n"
    "  --version           print the version\n";

struct options {
    const char *config, *output, *kafka, *rules;
    bool check, verbose, help, version;
};

static bool parse_options(struct options *options, int argc, char *argv[])
{
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'},
        {"output", required_argument, NULL, 'o'},
        {"kafka", required_argument, NULL, 'k'},
        {"check", no_argument, NULL, 'C'},
        {"verbose", no_argument, NULL, 'v'},
        {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},
        {"check-rules", required_argument, NULL, 'r'},
        {},
    };
    for (int option; (option = getopt_long(argc, argv, "+:h", known, NULL)) != -1;) {
        if (option == ':')
            return log_error("%s needs a value", argv[optind - 1]);
        if (option == '?')
            return log_error("there is no option %s; see --help", argv[optind - 1]);
        options->config = option == 'c' ? optarg : options->config;
        options->output = option == 'o' ? optarg : options->output;
        options->kafka = option == 'k' ? optarg : options->kafka;
        options->rules = option == 'r' ? optarg : options->rules;
        options->check |= option == 'C';
        options->verbose |= option == 'v';
        options->version |= option == 'V';
        options->help |= option == 'h';
    }
    return optind == argc || strcmp(argv[optind - 1], "--") == 0 ||
           log_error("put -- before the command to record, if %s is one; see --help", argv[optind]);
}

// Options override the environment, which overrides the file.
static bool configure(struct config *config, const struct options *options)
{
    return (!options->config || config_read_file(config, options->config)) && config_read_environment(config) &&
           (!options->output || config_set(config, "output", options->output, "--output")) &&
           (!options->kafka || config_set(config, "kafka.brokers", options->kafka, "--kafka")) &&
           config_is_consistent(config) &&
           (options->check || config->output || config->kafka.brokers ||
            log_error("nowhere to record to; give --output FILE or --kafka BROKERS, or see --help"));
}

static bool check_rules(const char *path)
{
    FILE *file = fopen(path, "re");
    uint8_t *text = check_alloc(malloc(MAX_RULES_SIZE + 1));
    size_t size = file ? fread(text, 1, MAX_RULES_SIZE + 1, file) : 0;
    bool good = (file && !ferror(file)) || log_error("cannot read %s: %s", path, strerror(errno));
    struct rules *rules = good ? rules_parse((struct bytes){text, size}, path) : NULL;
    good = rules && puts(rules->version) >= 0;
    rules_free(rules);
    free(text);
    if (file)
        fclose(file);
    return good;
}

int main(int argc, char *argv[])
{
    struct options options = {};
    if (!parse_options(&options, argc, argv))
        return EXIT_BAD_INPUT;
    if (options.help || options.version) {
        fputs(options.help ? usage : "backtrail-collector " BACKTRAIL_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    if (options.rules)
        return check_rules(options.rules) ? EXIT_SUCCESS : EXIT_BAD_INPUT;
    if (!options.verbose)
        libbpf_set_print(NULL);

    struct config config;
    config_init(&config);
    int status = EXIT_BAD_INPUT;
    if (configure(&config, &options)) {
        use_host_root(config.host_root);
        status = options.check ? check(&config) : record(&config, argv + optind);
    }
    config_free(&config);
    return status;
}
