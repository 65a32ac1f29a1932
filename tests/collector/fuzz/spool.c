// The input is a segment that an earlier run left behind.

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "output/spool.h"
#include "output/stream.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char folder[] = "/tmp/spool-XXXXXX";
    char *path = xasprintf("%s/000000000007.btr", (char *)check_alloc(mkdtemp(folder)));
    int segment = creat(path, 0600);
    append_whole(segment, (struct bytes){data, size});
    close(segment);
    free(path);

    struct spool spool;
    spool_open(&spool, folder, MIB);
    for (struct bytes frame; (frame = spool_take(&spool)).size;)
        assert(frame_is_intact(frame) && memmem(data, size, frame.data, frame.size));
    spool_settle(&spool, true);
    spool_close(&spool);
    int left_behind = rmdir(folder);
    assert(!left_behind);
    return 0;
}
