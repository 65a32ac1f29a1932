// Finds the files that rules and settings name. A collector in a container has them below a folder of its own.
#pragma once

#include <stdbool.h>

// Call this before any thread starts. Null stands for the collector's own root. The text is not copied.
void use_host_root(const char *folder);

// Says what is wrong before it returns false.
bool host_root_is_mounted(void);

// Each returns an O_PATH descriptor, so the file itself is not opened.
int open_path(const char *path, bool follow_links);
int open_path_below(int folder, const char *path);

// A name for such a descriptor, by which the file can be opened.
struct fd_path {
    char text[32];
};

struct fd_path fd_path_of(int file);
