from bench.logs.writer import Task

CREATE = 0x241


def written(log, task, path):
    log.open(task, path, 3, CREATE)
    log.write(task, 3)
    log.close(task, 3)


def read(log, task, path):
    log.open(task, path, 3)
    log.read(task, 3)
    log.close(task, 3)


def test_a_reused_inode_is_another_file(graph, log, lines):
    written(log, Task(100), "/tmp/1.txt")
    log.unlink(Task(100), "/tmp/1.txt")
    written(log, Task(200), "/tmp/3.txt")
    graph.load(lines)
    assert graph.facts("file:/tmp/1.txt").inode == graph.facts("file:/tmp/3.txt").inode
    assert "bash 100" not in graph.causes("file:/tmp/3.txt")


def test_so_it_is_when_the_deletion_was_not_logged(graph, log, lines):
    log.rules = {"openat"}
    written(log, Task(100), "/tmp/same")
    log.unlink(Task(100), "/tmp/same")
    written(log, Task(200), "/tmp/same")
    graph.load(lines)
    assert "bash 100" not in graph.causes("file:/tmp/same")


def test_a_file_keeps_its_history_across_a_rename_that_replaces_another(graph, log, lines):
    written(log, Task(100), "/tmp/final")
    written(log, Task(200), "/tmp/.part")
    log.rename(Task(200), "/tmp/.part", "/tmp/final")
    read(log, Task(300), "/tmp/final")
    graph.load(lines)
    assert {"bash 200", "/tmp/.part"} < graph.causes("pid:300")
    assert "bash 100" not in graph.causes("pid:300")


def test_paths_start_from_the_cwd_or_from_a_folders_descriptor(graph, log, lines):
    task = Task(100, cwd="/srv/www")
    log.open(task, "../a b", 3)
    log.open(task, "/etc/ssh/", 4)
    log.open(task, "sshd_config", 5, at=(4, "/etc/ssh"))
    log.open(task, "mystery", 6, at=(9, "/opt"))
    graph.load(lines)
    assert {"/srv/a b", "/etc/ssh/sshd_config", "mystery"} < graph.causes("pid:100")
    assert not graph.find("file:/srv/www/mystery")


def test_a_moved_folder_takes_its_files_along(graph, log, lines):
    written(log, Task(100), "/tmp/d/a")
    log.inodes["/tmp/d"] = 77
    log.rename(Task(100), "/tmp/d", "/tmp/e")
    graph.load(lines)
    assert "bash 100" in graph.causes("file:/tmp/e/a")


def test_nothing_passes_through_dev_null_or_a_terminal(graph, log, lines):
    for path in ("/dev/null", "/dev/pts/0"):
        log.open(Task(100), path, 3, 2)
        log.write(Task(100), 3)
        read(log, Task(200), path)
    graph.load(lines)
    assert "bash 100" not in graph.causes("pid:200")
    assert "/dev/pts/0" in graph.effects("pid:100")


def test_a_file_on_disk_outlives_a_reboot_and_a_process_does_not(graph, log, lines):
    written(log, log.spawn(Task(100), 200, "/usr/bin/curl"), "/etc/cron.d/job")
    log.open(Task(100), "/tmp/before", 3)
    log.serial, log.time = 10, log.time + 60_000
    read(log, Task(300, exe="/usr/sbin/cron"), "/etc/cron.d/job")
    log.spawn(Task(100), 400, "/usr/bin/id")
    graph.load(lines)
    assert "curl 200" in graph.causes("pid:300")
    assert len({node.boot for node in graph.find("pid:100")}) == 2
    assert "id 400" not in graph.effects("file:/tmp/before")


def test_an_old_kernel_puts_a_new_files_name_beside_its_directorys_inode(graph, log, lines):
    items = [('"copy.txt"', 50, "040755"), ("(null)", 50, "040755"), ("(null)", 51, "0100644")]
    paths = [("PATH", f"item={n} name={it[0]} inode={it[1]} dev=08:01 mode={it[2]} ") for n, it in enumerate(items)]
    log.call(
        Task(100), "open", 4, (0, 0xC1), ("CWD", 'cwd="/srv/d"'), *(((kind, body + "ouid=0") for kind, body in paths))
    )
    graph.load(lines)
    assert graph.facts("file:/srv/d/copy.txt").inode == 51
    assert "create" in {edge.op for edge in graph.trace("backward", "file:/srv/d/copy.txt").edges}


def test_a_temporary_file_does_not_get_the_name_of_its_folder(graph, log, lines):
    log.open(Task(100), "/tmp", 3, 0x410002)
    graph.load(lines)
    assert not graph.find("file:/tmp")
    (name,) = [node.name for node in graph.trace("forward", "pid:100").nodes if node.name]
    assert (name.path, name.until) == (b"/tmp/#%d" % log.inodes["/tmp"], name.since)
