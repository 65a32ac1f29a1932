from tests.support.scene import Scene


def test_libraries_and_locale_files_fold_but_a_written_library_does_not(view):
    scene = Scene()
    planted = scene.create(scene.process("/bin/cp"), "/usr/lib/libplanted.so")
    program = scene.process("/usr/bin/id")
    libraries = [scene.file(f"/usr/lib/lib{number}.so.1") for number in range(30)]
    for library in (*libraries, planted):
        scene.flow("load", library, program)
    for name in ("LC_TIME", "LC_CTYPE"):
        scene.read(program, scene.file(f"/usr/lib/locale/C.utf8/{name}"))
    story = view(scene, "backward", program)
    assert planted in story
    assert set(story.groups) == {"30 libraries and programs", "2 locale files"}
    assert sorted(story.members(story.groups["30 libraries and programs"], limit=7)) == sorted(map(scene.id, libraries))


def test_siblings_fold_but_not_a_secret_or_the_one_that_the_story_wrote(view):
    scene = Scene()
    shell = scene.process("/bin/sh")
    sync = scene.process("/usr/bin/rsync")
    files = [scene.file(f"/srv/docs/{number}.txt") for number in range(400)]
    files += [scene.create(sync, f"/srv/docs/new{number}.txt") for number in range(100)]
    staged, secret = (
        scene.create(scene.spawn(shell, "/bin/cp"), "/srv/docs/notes.txt"),
        scene.file("/srv/docs/site.key"),
    )
    tar = scene.spawn(shell, "/bin/tar")
    for file in (staged, secret, *files):
        scene.read(tar, file)
    story = view(scene, "backward", scene.create(tar, "/tmp/docs.tar"))
    assert staged in story
    assert secret in story
    assert set(story.groups) == {"400 files under /srv/docs/", "99 changed files under /srv/docs/"}
    assert len(story) < 15


def test_an_installed_tree_is_one_node_beside_the_file_that_ran(view):
    scene = Scene()
    npm = scene.process("/usr/bin/npm")
    files = [scene.create(npm, f"/app/node_modules/p{number // 5}/{number}.js") for number in range(2000)]
    scene.read(scene.spawn(npm, "/usr/bin/node"), files[777])
    story = view(scene, "forward", npm)
    assert files[777] in story
    assert list(story.groups) == ["1,999 changed files under /app/node_modules/"]
    assert len(story) == 4
