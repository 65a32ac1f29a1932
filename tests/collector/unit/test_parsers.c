#include <arpa/inet.h>

#include "events/text.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "6b1c2a90-1f0e-4c55-9d1a-0a1b2c3d4e5f"
#define SLICE_UID "6b1c2a90_1f0e_4c55_9d1a_0a1b2c3d4e5f"

static void paths_are_spelt_from_the_root(void **state)
{
    const struct {
        struct bytes components;
        uint16_t flags;
        const char *path;
    } cases[] = {
        {LITERAL("\2sh\3bin"), 0, "/bin/sh"},
        {LITERAL(""), 0, "/"},
        {LITERAL("\2sh\3bin"), PATH_CUT, "bin/sh"},
        {LITERAL("\7memfd:x"), PATH_UNROOTED, "memfd:x"},
    };
    struct buffer path = {};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct bytes rest = cases[i].components;
        assert_true(take_path(&rest, &(struct path_info){rest.size, cases[i].flags}, &path));
        assert_holds(&path, bytes_of(cases[i].path));
        assert_int_equal(rest.size, 0);
    }
    assert_false(take_path(&LITERAL("\3sh"), &(struct path_info){3}, &path));
    assert_false(take_path(&LITERAL("\2sh"), &(struct path_info){4}, &path));
    buffer_free(&path);
}

static void hostile_text_is_escaped(void **state)
{
    char out[32];
    escape_text(out, "a\n\xff!beyond", 4);
    assert_string_equal(out, "a\\x0a\\xff!");
}

static void every_runtime_gives_its_container_and_pod(void **state)
{
    const char *const cases[][3] = {
        {"/system.slice/docker-" ID ".scope", ID, ""},
        {"/docker/" ID, ID, ""},
        {"/machine.slice/libpod-" ID ".scope/container", ID, ""},
        {"/machine.slice/libpod-conmon-" ID ".scope", "", ""},
        {"/kubepods/burstable/pod" UID "/" ID, ID, UID},
        {"/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" ID ".scope", ID, UID},
        {"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" SLICE_UID ".slice/cri-containerd-" ID
         ".scope",
         ID, UID},
        {"/system.slice/k3s.service/kubepods-burstable-pod" SLICE_UID ".slice:cri-containerd:" ID, ID, UID},
        {"/kubepods/pod0123456789abcdef0123456789abcdef/" ID, ID, "0123456789abcdef0123456789abcdef"},
        {"/user.slice/user-1000.slice/session-2.scope", "", ""},
        {"/" ID "0", "", ""},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct container found = container_of_cgroup(bytes_of(cases[i][0]));
        assert_string_equal(found.id, cases[i][1]);
        assert_string_equal(found.pod_uid, cases[i][2]);
    }
}

static void only_a_whole_answer_names_an_address(void **state)
{
    const union address address = {.words = {0, 0, htonl(0xffff), htonl(0xc0000207)}};
    struct dns *dns = check_alloc(calloc(1, sizeof *dns));
    struct buffer message = {};
    add_dns_answer(&message, "A\xff");
    for (size_t size = 0; size < message.size; size++)
        dns_learn(dns, (struct bytes){message.data, size});
    assert_null(dns_name(dns, &address));

    dns_learn(dns, buffer_bytes(&message));
    assert_string_equal(dns_name(dns, &address), "a\\255");
    assert_null(dns_name(dns, &(union address){}));
    buffer_free(&message);
    free(dns);
}

static void masks_hide_secrets_and_keep_the_arguments_apart(void **state)
{
    const struct {
        const char *pattern;
        struct bytes arguments, masked;
    } cases[] = {
        {"-p ([^ ]+)", LITERAL("x\0-p\0one two\0-p\0three\0y\0"), LITERAL("x\0-p\0***\0-p\0***\0y\0")},
        {"key=([^ ]+)", LITERAL("sh\0-c\0key=a\0\0"), LITERAL("sh\0-c\0key=***\0\0")},
        {":([^:@]+)@", LITERAL("u:pw@host\0"), LITERAL("u:***@host\0")},
        {"AKIA[0-9]+", LITERAL("id:AKIA12,AKIA3"), LITERAL("id:***,***")},
        {"a.*z", LITERAL("xa\0b\0zx\0y\0"), LITERAL("x***\0***\0***\0y\0")},
        {"q*", LITERAL("abc\0"), LITERAL("abc\0")},
        {"a|(b)", LITERAL("xay\0"), LITERAL("xay\0")},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct masks masks = {.count = 1};
        struct buffer got = {};
        struct buffer expected = {};
        assert_int_equal(regcomp(&masks.patterns[0], cases[i].pattern, REG_EXTENDED), 0);
        pack_arguments(&got, cases[i].arguments, &masks);
        pack_arguments(&expected, cases[i].masked, &(struct masks){});
        assert_holds(&got, buffer_bytes(&expected));
        regfree(&masks.patterns[0]);
        buffer_free(&got);
        buffer_free(&expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_spelt_from_the_root),
        cmocka_unit_test(hostile_text_is_escaped),
        cmocka_unit_test(every_runtime_gives_its_container_and_pod),
        cmocka_unit_test(only_a_whole_answer_names_an_address),
        cmocka_unit_test(masks_hide_secrets_and_keep_the_arguments_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
